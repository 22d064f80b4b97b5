"""The words of a text, in any script, and whether they are English."""

import re
import unicodedata
from collections.abc import Sequence

# Thai, Lao, Tibetan, Burmese, Khmer, Japanese and Chinese have no spaces, so each character counts as a word.
_UNSPACED = "\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
# The vowel signs of Hebrew, Arabic and the Indian scripts, which Python does not count as parts of a word.
_VOWEL_SIGNS = "\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0963\u0966-\u0dff"
_SYMBOLS = "!?\u2600-\u27bf\U0001f300-\U0001faff"
_INVISIBLE = re.compile("[\0\ufeff\ud800-\udfff]")
_WORD = re.compile(rf"(?:[^\W_{_UNSPACED}]+|[{_VOWEL_SIGNS}]+|(?<=\w)'(?=\w))+|[{_UNSPACED}{_SYMBOLS}]")

# Common words that English and the other languages of the Latin alphabet do not share.
_ENGLISH_WORDS = """
    the and of to that it with for this was you not but have are be they from at on my or if has had very what when
    would which been were there their his her she can about
"""
_FOREIGN_WORDS = """
    der die das und ist nicht ein eine ich mit sehr auf den zu sich auch aber nach bei wurde sind
    le la les des une est pas que qui je du pour dans avec il ce au sur mais vous
    el los las una por para con muy pero del es se lo su como di che non per sono della molto gli questo uma com foi em
    het een niet van ik voor zijn dat op och att inte det som jag og ikke jeg har til nie jest jak ale ja ei oli
    bir ve bu yang dan tidak ini dengan untuk saya ang ng mga sa na kwa ya
"""
_ENGLISH, _FOREIGN = set(_ENGLISH_WORDS.split()), set(_FOREIGN_WORDS.split())
TEXTS_TRIED, CHARACTERS_TRIED = 2000, 1000
FOREIGN_WORD_SHARE, FOREIGN_TEXT_SHARE = 0.1, 0.15
"""A text is not English from the first share of foreign words, and a set of texts from the second share of those."""


def words_of(text: str) -> list[str]:
    """In lower case. Exclamation marks, question marks and emoji count too."""
    return _WORD.findall(unicodedata.normalize("NFKC", text).casefold().replace("\u2019", "'"))


def count_words(text: str) -> int:
    """Of those that are no number or symbol, near the text's start."""
    return sum(word[0].isalpha() for word in words_of(text[:CHARACTERS_TRIED]))


def are_english(texts: Sequence[str]) -> bool:
    """True unless they plainly are not. Headlines and notes without any common word thus pass for English."""
    filled = [text for text in texts if text]
    tried = filled[:: max(1, len(filled) // TEXTS_TRIED)]
    return sum(map(_is_foreign, tried)) <= FOREIGN_TEXT_SHARE * len(tried)


def _is_foreign(text: str) -> bool:
    words = [word for word in words_of(text[:CHARACTERS_TRIED]) if word[0].isalpha()]
    english = sum(word in _ENGLISH for word in words)
    foreign = sum(word in _FOREIGN or not word.isascii() for word in words)
    return foreign > english and foreign >= FOREIGN_WORD_SHARE * len(words)


def tidy_text(text: str) -> str:
    """What a text is in any file format: its accents composed, and each run of spaces and line breaks one space."""
    return " ".join(unicodedata.normalize("NFC", _INVISIBLE.sub("", text)).split())
