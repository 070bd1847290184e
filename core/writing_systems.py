"""Scripts that put no spaces between words, as ranges for a regular expression's set."""

IDEOGRAPHIC = "\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0003134f"
"""Chinese and Japanese, where a character is about a word."""

UNSPACED = IDEOGRAPHIC + "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"
"""With Thai, Lao, Burmese and Khmer. Search indexes are cut by this, so it is stored format."""
