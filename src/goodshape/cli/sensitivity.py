"""`goodshape sensitivity`."""

from goodshape.cli.common import Jobs, Json, print_columns, print_json, say
from goodshape.cli.explore_options import Bound, ModelFile, load_static, parse_bounds


def sensitivity(
    model: ModelFile, bound: Bound = None, jobs: Jobs = None, as_json: Json = False
) -> None:
    """Print the share of each output's variance that each input causes: its Sobol indices.

    "first" is the input's share alone, and "total" includes its interactions. They assume inputs
    that are independent, and uniform over their bounds.
    """
    from goodshape.explore.sensitivity import ASSUMPTION, index_frame, unsettled

    fitted = load_static(model, "sensitivity")
    frame = index_frame(fitted, parse_bounds(fitted, bound), jobs)
    if as_json:
        print_json(frame.reset_index().to_dict("records"))
        say(ASSUMPTION)
    else:
        for output, part in frame.groupby("output", sort=False):
            ranked = part.droplevel("output").sort_values("total", ascending=False, kind="stable")
            rows = [(name, f"{a:.3f}", f"{b:.3f}") for name, a, b in ranked.itertuples()]
            print_columns([(f"Inputs of {output}", "first", "total"), *rows])
            print()
        print(ASSUMPTION)
    if remark := unsettled(frame):
        say(remark)
