"""The order of the indexes that the flags, uv's settings and pip's settings name."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from vbisect.index.entries import Entry, flat_indexes, index_from_entry
from vbisect.index.indexes import Index, Indexes
from vbisect.index.settings import Layer, first_setting, index_entry, is_on
from vbisect.model.options import IndexOptions

# The values of uv's `index-strategy` under which a package may come from more than the first index that has it.
_MERGING_STRATEGIES = ("unsafe-best-match", "unsafe-first-match", "unsafe-any-match")


def ranked_indexes(options: IndexOptions, layers: Sequence[Layer], pip: Mapping[str, str], usual: str) -> Indexes:
    """Return the indexes to use: the flags win over uv's settings, and those over pip's.

    `usual` is the URL of the index to use if nothing names a default one.
    """
    entries = _all_entries(layers)
    uv_links = []
    for layer in layers:
        uv_links += flat_indexes(layer.table.get("find-links", ()), layer.folder)
    uv_indexes = [(entry, index_from_entry(entry, folder)) for entry, folder in _first_of_each_name(entries)]

    indexes = _from_settings(uv_indexes, uv_links, pip, usual)
    pip_has_no_index = is_on(pip.get("no-index")) and not indexes.follows_uv
    has_no_index = is_on(first_setting(layers, "no-index")) or pip_has_no_index
    indexes = _with_flags(indexes, options, [index for _, index in uv_indexes])
    if options.no_index or (has_no_index and not options.default_index):
        indexes = replace(indexes, ranked=())
    return _with_strategy(indexes, first_setting(layers, "index-strategy"))


def _all_entries(layers: Sequence[Layer]) -> list[tuple[Entry, Path]]:
    """Return each index in uv's settings with the folder of its file, the one that wins first."""
    entries = []
    for layer in layers:
        for entry in layer.table.get("index", ()):
            entries.append((entry, layer.folder))
        for url in layer.table.get("extra-index-url", ()):
            entries.append(({"url": url}, layer.folder))
        if url := layer.table.get("index-url"):
            entries.append(({"url": url, "default": True}, layer.folder))
    return entries


def _first_of_each_name(entries: Iterable[tuple[Entry, Path]]) -> list[tuple[Entry, Path]]:
    """Return the entries without those whose name an earlier one has."""
    names = set()
    unique = []
    for entry, folder in entries:
        if "name" in entry and entry["name"] in names:
            continue
        names.add(entry.get("name"))
        unique.append((entry, folder))
    return unique


def _from_settings(
    uv_indexes: Sequence[tuple[Entry, Index]], uv_links: list[Index], pip: Mapping[str, str], usual: str
) -> Indexes:
    """Return the indexes of the settings, ranked as by uv if its settings name any, and else as by pip."""
    follows_uv = bool(uv_indexes or uv_links)
    explicit = [index for entry, index in uv_indexes if entry.get("explicit")]
    ranked = [index for entry, index in uv_indexes if not entry.get("explicit") and not entry.get("default")]
    ranked += _default_index(uv_indexes, pip.get("index-url", usual))
    pip_extras = [index_from_entry({"url": url}) for url in pip.get("extra-index-url", "").split()]
    pip_links = flat_indexes(link for link in pip.get("find-links", "").split() if is_url_or_exists(link))
    notes = []
    if follows_uv:  # where uv would not look, nothing may outrank what it finds
        ranked += pip_extras
        merged = uv_links
        if pip_links:
            notes.append("pip's find-links is left out, since uv has index settings; --find-links adds it")
    elif is_on(pip.get("no-index")):
        merged = pip_links
    else:
        merged = pip_links + pip_extras
    return Indexes(
        tuple(ranked), tuple(merged), tuple(explicit), follows_uv=follows_uv, usual=usual, notes=tuple(notes)
    )


def is_url_or_exists(link: str) -> bool:
    """Return whether a value of `find-links` is a URL, or a path that exists."""
    return "://" in link or os.path.exists(link)


def _default_index(uv_indexes: Sequence[tuple[Entry, Index]], fallback_url: str) -> list[Index]:
    """Return a list of the one index that ranks last, or an empty list if uv's default index is explicit."""
    for entry, index in uv_indexes:
        if not entry.get("default"):
            continue
        if entry.get("explicit"):
            return []
        return [index]
    return [index_from_entry({"url": fallback_url})]


def _with_flags(indexes: Indexes, options: IndexOptions, uv_indexes: Sequence[Index]) -> Indexes:
    """Return the indexes with those of the flags first. --default-index and --no-index drop what the settings add."""
    if options.default_index:
        indexes = replace(indexes, ranked=(_index_of_flag(options.default_index, uv_indexes),))
    if options.default_index or options.no_index:
        indexes = replace(indexes, merged=(), notes=(), is_fixed=True)
    named = [_index_of_flag(text, uv_indexes) for text in options.index]
    links = flat_indexes(options.find_links)
    if options.adds_to_default:
        return replace(indexes, merged=(*named, *links, *indexes.merged))
    return replace(indexes, ranked=(*named, *indexes.ranked), merged=(*links, *indexes.merged))


def _index_of_flag(text: str, uv_indexes: Sequence[Index]) -> Index:
    """Return the index that a flag names by its name or URL, with what uv's settings say of it."""
    named = index_from_entry(index_entry(text))
    has_login = "@" in text
    for index in uv_indexes:
        if index.name == text or (index.is_at(named.url) and not has_login):
            return index
    return named


def _with_strategy(indexes: Indexes, strategy: Any) -> Indexes:
    """Return the indexes with all but the first merged, if uv's `index-strategy` asks for that."""
    if strategy not in _MERGING_STRATEGIES:
        return indexes
    notes = indexes.notes
    if strategy != "unsafe-best-match":
        notes += (f"`{strategy}` is taken for `unsafe-best-match`",)
    return replace(indexes, ranked=indexes.ranked[:1], merged=indexes.merged + indexes.ranked[1:], notes=notes)
