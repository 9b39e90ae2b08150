"""Writing an archive's contents back, or checking that they could be."""

from collections.abc import Callable, Iterator
from pathlib import Path

from goodshape.codec.archive.disk import (
    EVERYONE,
    OWNER,
    check_free,
    copy_file,
    digest_of,
    is_link_to,
    is_plain_file,
    make_folder,
    write_file,
    write_link,
)
from goodshape.codec.archive.folders import Failure
from goodshape.codec.archive.index import FOLDER, IMAGE, LINK
from goodshape.codec.archive.listing import Item, Listing
from goodshape.codec.archive.outcomes import Outcome, Result, attempt
from goodshape.codec.archive.packing import prove
from goodshape.codec.archive.versions import Opened, open_file
from goodshape.codec.archive.whole_files import WholeFiles, sha256
from goodshape.codec.images import read_image
from goodshape.codec.model_file import Nets


class Destination:
    """The output folder. Only folders that it made, or found to be real, are written into."""

    def __init__(self, listing: Listing) -> None:
        root, self.failures = listing.root, listing.failures
        self.jobs: list[Item] = []
        self._folders: list[Item] = []
        if listing.root_attributes and not root.exists():
            self._folders.append(Item(root, root, FOLDER, listing.root_attributes))
        root.mkdir(OWNER if self._folders else EVERYONE, parents=True, exist_ok=True)
        archived, real = {each.path.resolve() for each in listing.items.values()}, {root}
        for item in listing.items.values():
            if item.target.parent not in real:
                continue  # its folder's failure is reported
            try:
                if item.kind == FOLDER:
                    make_folder(item.target)
                    real.add(item.target)
                    self._folders.append(item)
                elif is_plain_file(item.target) and item.target.resolve() in archived:
                    raise ValueError(f"{item.target} is in the archive; choose another folder.")
                else:
                    self.jobs.append(item)
            except (ValueError, OSError) as error:
                self.failures.append((item.path, error))

    def finish(self) -> None:
        """Last and from the inside, as writing changes a folder's time and needs its permission."""
        for item in reversed(self._folders):
            try:
                item.attributes.apply(item.target)
            except OSError as error:
                self.failures.append((item.path, error))


def for_each(
    work: Callable[[Item, Opened | None], Result], items: list[Item], n_jobs: int, *, nets: Nets
) -> list[Outcome]:
    """For the items of one file in the archive, which is opened if it is coded."""
    opened = open_file(items[0].path, nets, n_jobs) if items[0].kind == IMAGE else None
    if isinstance(opened, WholeFiles):
        _ = opened.words  # so that damage is met once, and not by every member
    return [attempt(work, item, opened) for item in items]


def restore(item: Item, opened: Opened | None, *, may_replace: bool) -> Result:
    result = {"output": str(item.target), "kind": item.kind}
    if item.kind == LINK:
        write_link(item.target, item.content, item.attributes.mtime_ns, may_replace)
        return result
    content = opened.restored(item.member) if opened else None
    if not may_replace and is_plain_file(item.target):
        digest = item.content or (digest_of(item.path) if content is None else sha256(content))
        if digest_of(item.target) == digest:
            return result | {"skipped": True}
    check_free(item.target, may_replace)
    if content is None:
        copy_file(item.path, item.target, item.attributes, item.content)
    else:
        write_file(item.target, content, item.attributes)
    return result


def convert(item: Item, opened: Opened | None) -> Result:
    """Write one image in the format that its target's suffix names."""
    assert opened
    content = opened.converted(item.target.suffix.lower())
    write_file(item.target.resolve(), content, item.attributes)
    return {"output": str(item.target), "kind": item.kind}


def check(item: Item, opened: Opened | None, *, has_original: bool) -> Result:
    """Restore in memory. If there is an original, it is the item's target."""
    is_same = True
    if item.kind == LINK:
        is_same = not has_original or is_link_to(item.target, item.content)
    elif item.kind == FOLDER:
        is_same = not has_original or item.target.is_dir()
    elif has_original and not item.target.is_file():
        raise ValueError(f"Its original, {item.target}, is missing.")
    elif opened is None:
        digest = digest_of(item.path)
        if item.content and digest != item.content:
            raise ValueError("The file is damaged: its checksum does not match.")
        is_same = not has_original or digest == digest_of(item.target)
    else:
        opened.restored(item.member)
        if has_original:
            prove(opened, read_image(item.target), item.member)
    if not is_same:
        raise ValueError(f"It differs from {item.target}.")
    return {"kind": item.kind}


def left_out(listing: Listing, archives: list[Path]) -> Iterator[Failure]:
    """What is under the listing's root, and not in the archive."""
    folders = [item.target for item in listing.items.values() if item.kind == FOLDER]
    skipped = {each.resolve() for each in archives}
    for folder in filter(Path.is_dir, [listing.root, *folders]):
        for path in sorted(folder.iterdir()):
            if path not in listing.items and path.resolve() not in skipped:
                yield path, ValueError("It is not in the archive.")
