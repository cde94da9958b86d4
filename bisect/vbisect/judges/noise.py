"""What differs between runs of one environment, and so means nothing.

A word is known by the text before it, and by its rank among the words that follow the same text.
"""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime

Place = tuple[str, int]

NOISE = "<varies>"
_WORD = re.compile(r"<[a-z-]+>|-?\w+(?:(?:[.+-]|(?<=\d):(?=\d))\w+)*")
_GROUP = re.compile(r"\{[^{}\n]*,[^{}\n]*\}|\[[^][\n]*,[^][\n]*\]|\([^()\n]*,[^()\n]*\)")
_CLOCK = re.compile(r"(\d{4}-\d\d-\d\d)|\b\d\d?:(\d\d):\d\d(?:[.,]\d+)?|\b(1\d{9})(?:\d{3}){0,3}(?:\.\d+)?\b")
_DAY = 24 * 3600


def without_the_clock(text: str, began: float, seconds: float) -> str:
    """Runs in quick succession would agree on the time of day, so it is known by being that of the run."""
    days = {f"{datetime.fromtimestamp(began + shift, UTC):%Y-%m-%d}" for shift in (-_DAY / 2, 0, _DAY / 2)}
    # Time zones differ by quarters of an hour.
    minutes = {minute % 15 for minute in range(int(began // 60), int((began + seconds) // 60) + 1)}

    def mask(found: re.Match[str]) -> str:
        day, minute, epoch = found.groups()
        is_now = day in days or (minute and int(minute) % 15 in minutes) or (epoch and abs(int(epoch) - began) < _DAY)
        return NOISE if is_now else found[0]

    return _CLOCK.sub(mask, text)


class Noise:
    def __init__(self, texts: Sequence[str], versions: Mapping[str, str] = {}) -> None:
        """`versions` are those of the environment that wrote the texts."""
        texts = list(dict.fromkeys(texts))
        groups = [_GROUP.findall(text) for text in texts] if len(texts) > 1 else []
        # Collections whose members come in any order.
        self._unordered = {
            _in_order(same[0]) for same in zip(*groups) if len(set(same)) > 1 == len(set(map(_in_order, same)))
        }
        first, *others = (self._with_order(text).split("\n") for text in texts)
        self._shuffled: dict[tuple[str, ...], str] = {}  # lines whose words come in any order
        self._loose: set[str] = set()  # lines that come in any order
        self._passing: set[str] = set()  # the shapes of lines that come and go
        self._varying: set[Place] = set()
        self._steady = set.intersection(*({word for word in _WORD.findall(text) if word.isalpha()} for text in texts))
        for other in others:
            self._learn(first, other)
        varying, counts = Counter(before for before, _ in self._varying), Counter[str]()
        self._versions: dict[Place, tuple[str, dict[str, str]]] = {}
        printed = {name: version for name, version in versions.items() if version in texts[0]}
        for place, _, word in self._words(first) if varying or printed else ():
            counts[place[0]] += 1
            if named := {name: version for name, version in printed.items() if version in word[0]}:
                self._versions[place] = word[0], named
        self._always = {before for before, count in varying.items() if count == counts[before] > 1}

    def clean(self, text: str, versions: Mapping[str, str] = {}) -> str:
        """With the noise masked, and its own versions, where the first texts had theirs, changed to those."""
        lines = self._with_order(text).split("\n")
        if self._shuffled:
            lines = [self._shuffled.get(_bag(line), line) for line in lines]
        edits = []
        for place, number, word in self._words(lines) if self._varying or self._versions else ():
            theirs, named = self._versions.get(place, ("", {}))
            if place in self._varying or place[0] in self._always:
                edits.append((number, word, NOISE))
            elif any(
                theirs.replace(version, versions.get(name, version)) == word[0] for name, version in named.items()
            ):
                edits.append((number, word, theirs))
        for number, word, new in reversed(edits):
            lines[number] = lines[number][: word.start()] + new + lines[number][word.end() :]
        if self._passing:
            lines = [line for line in lines if _shape(line) not in self._passing]
        loose = iter(sorted(line for line in lines if line in self._loose))
        return "\n".join(next(loose) if line in self._loose else line for line in lines)

    def _with_order(self, text: str) -> str:
        has_sets = any(group[0] == "{" and ":" not in group for group in self._unordered)

        def settle(group: re.Match[str]) -> str:
            is_set = has_sets and group[0][0] == "{" and ":" not in group[0]
            return _in_order(group[0]) if is_set or _in_order(group[0]) in self._unordered else group[0]

        return _GROUP.sub(settle, text) if self._unordered else text

    def _learn(self, first: list[str], other: list[str]) -> None:
        if len(first) != len(other):
            shapes = Counter(map(_shape, first)), Counter(map(_shape, other))
            self._passing |= {*(shapes[0] - shapes[1]), *(shapes[1] - shapes[0])}
            return
        pairs = {number: pair for number, pair in enumerate(zip(first, other)) if pair[0] != pair[1]}
        moved = {mine for mine, _ in pairs.values()} & {theirs for _, theirs in pairs.values()}
        self._loose |= moved
        for number, (mine, theirs) in list(pairs.items()):
            if mine in moved:
                del pairs[number]
            elif _bag(mine) == _bag(theirs):
                self._shuffled[_bag(mine)] = pairs.pop(number)[0]
        words = {number: iter(_WORD.findall(theirs)) for number, (_, theirs) in pairs.items()}
        for place, number, word in self._words(first):
            if number in words and next(words[number], None) != word[0]:
                self._varying.add(place)

    def _words(self, lines: Sequence[str]) -> Iterator[tuple[Place, int, re.Match[str]]]:
        ranks: Counter[str] = Counter()
        for number, line in enumerate(lines):
            before, end = "", 0
            for word in _WORD.finditer(line):
                before += line[end : word.start()].strip()
                yield (before, ranks[before]), number, word
                ranks[before] += 1
                before, end = word[0] if word[0] in self._steady else "#", word.end()


def _in_order(group: str) -> str:
    return group[0] + ", ".join(sorted(member.strip() for member in group[1:-1].split(","))) + group[-1]


def _bag(line: str) -> tuple[str, ...]:
    return tuple(sorted(re.findall(rf"{_WORD.pattern}|\S", line)))


def _shape(line: str) -> str:
    return _WORD.sub(lambda word: word[0] if word[0].isalpha() else "#", line)
