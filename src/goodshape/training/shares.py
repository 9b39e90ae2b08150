"""How much each member counts in the average."""

import numpy as np

from goodshape.arrays import Array
from goodshape.inference.evidence import WEAK
from goodshape.inference.posterior import pooled_errors
from goodshape.training.member import Member

_LOYALTY = 0.3  # to the pilot's mix, which was judged on rows that were really held out


def _among_fellows(members: list[Member]) -> Array:
    """Equal, but a member whose loss is far above its best fellow's counts for little."""
    shares = np.empty(len(members))
    for temper in {member.temper for member in members}:
        fellows = [i for i, member in enumerate(members) if member.temper == temper]
        losses = np.array([members[i].loss for i in fellows]) + 1e-300
        trust = np.maximum(np.minimum(1.0, 2 * losses.min() / losses) ** 2, 1e-12)
        shares[fellows] = trust / trust.sum() * len(fellows) / len(members)
    return shares


def _likely_errors(members: list[Member], shares: Array, n_residuals: int) -> Array:
    """Their average's errors on forgotten rows, enlarged by how much of the data they used up."""
    used = min(1.0, shares @ [member.determined for member in members] / n_residuals)
    posteriors = [member.posterior for member in members if member.posterior]
    return np.asarray(pooled_errors(posteriors, shares)[0] * (1 + used / 2 + 2 * used**2))


def member_shares(members: list[Member], n_residuals: int) -> Array:
    """Lower the bold members' share if their cross-validated errors call for it.

    The pilot's short trials do not show how far a bold member will go on to overfit.
    These errors flatter the bold, so they never raise the share.
    """
    shares = _among_fellows(members)
    is_bold = np.array([member.temper == WEAK for member in members])
    is_judged = all(member.posterior and np.isfinite(member.determined) for member in members)
    if is_bold.all() or not is_bold.any() or not is_judged:
        return shares
    sides = [shares * side / (shares @ side) for side in (is_bold, ~is_bold)]
    bold, other = (np.nan_to_num(_likely_errors(members, side, n_residuals)) for side in sides)
    tried = is_bold.mean() * np.linspace(0.01, 1, 12)
    mixes = other + tried[:, None, None] * (bold - other)
    # Square roots, because one Newton step throws a few rows far off.
    losses = 2 * np.log(np.sqrt(np.abs(mixes)).mean(axis=2) + 1e-300).mean(axis=1)
    best = tried[np.argmin(losses + _LOYALTY * (tried - is_bold.mean()) ** 2)]
    return np.asarray(best * sides[0] + (1 - best) * sides[1])
