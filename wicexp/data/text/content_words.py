"""Tell English content words from function words."""

_FUNCTION_WORD_LIST = """
    a an the this that these those each every either neither some any no all both another such what which whose
    i me my you your yours he him his she her hers it its we us our ours they them their theirs who whom one
    myself yourself himself herself itself ourselves themselves thou thee thy anyone someone everyone nobody
    anything something everything nothing there here when where why how
    am is are was were be been being has have had having do does did will would shall should can could may might must
    cannot not ca wo and or but nor so yet if because although though while whether unless than as then also very too
    about above across after against along among around at before behind below beside between beyond by despite down
    during for from in into of off on onto out over per since through to toward towards under until up upon via with
    within without
"""
FUNCTION_WORDS = frozenset(_FUNCTION_WORD_LIST.split())


def is_content_word(word: str) -> bool:
    """Tell whether a token is a word of letters and hyphens that is neither a single letter nor a function word."""
    if len(word) < 2 or word.lower() in FUNCTION_WORDS:
        return False
    return word[0].isalpha() and word.replace("-", "").isalpha()
