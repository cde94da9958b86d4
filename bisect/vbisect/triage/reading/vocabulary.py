"""Words that stand before a version number. Where one may or may not name a package, the index decides."""

import re

# The number after one of these is no package's.
PLATFORMS = frozenset(
    """
    alpine anaconda android apple arch bash bazel catalina centos chrome clang cmake compiler conda cpu cpython cuda
    cudnn darwin debian distribution driver fedora firefox gcc glibc gpu hat hdf5 ios java kernel libc linux llvm mac
    machine macos macosx manjaro mhz mint mojave monterey msvc mysql node nvidia openssl opset os osx platform pop
    postgres postgresql py pycharm pypy python python2 python3 ram rhel rocm rust rustc safari score section sequoia
    sonoma sqlite system terminal ubuntu ventura version-id vscode win windows wsl x xcode zsh
    """.split()  # noqa: SIM905
)
# These are never a package's name in a sentence.
_GRAMMAR = frozenset(
    """
    about above actual affects after again against all already also although an and any anything are around as at back
    bad be because become been before behavior behaviour being below between both breaks broke broken bug but by came
    can could crash crashes current did do does down downgrade each earlier either error even every everything except
    fail fails failure faster fine first fix fixes for from get gets give gives good got had has have here how however
    if in install into is issue it its just last later latest least like may more most my need new newer newest next
    no none not now of off old older on once one only or other our out over own past previous prints prior problem
    regression release releases revert run runs same say says see should shows since slower so some still such take
    takes than that the their them then there these they this those though through to took tried try under unlike until
    up update upgrade use uses ver version versions versus via vs was we went were what when where whereas which while
    why will with within without work works would yet you your
    """.split()  # noqa: SIM905
)
EVERYDAY = frozenset(
    """
    branch break build built bump case change changelog changes check code commit date default dependency dev docs
    environment example final info library line local loss main major master minor model module note notes open output
    package patch pin pre result return returns series stable start switch tag test tests time value
    """.split()  # noqa: SIM905
)


def may_be_package(name: str) -> bool:
    """Return whether a word before a version is likely to name a package, rather than a platform or nothing at all."""
    return is_worth_asking(name) and name not in EVERYDAY and not re.fullmatch(r"[a-z]{2,}(ing|ed|ly)|\w\w", name)


def is_worth_asking(name: str) -> bool:
    """Return whether a word before a version could name a package at all, as `build`, `av` and `distributed` do."""
    return len(name) > 1 and name not in _GRAMMAR and name not in PLATFORMS


def is_grammar(word: str) -> bool:
    """Return whether a word is one with which a sentence goes on, as after "pip install lib"."""
    return word in _GRAMMAR
