"""The strip_html transform."""

from headrace.core.markup import strip_html
from headrace.processors.rules.code import Code
from headrace.processors.rules.patterns import DEFAULT_TIMEOUT, Timeout
from headrace.processors.rules.plugin import FieldTransform
from headrace.processors.rules.text_transforms import emit_on_text


class StripHtml(FieldTransform):
    """Drops tags, comments, scripts and styles, and decodes entities. Blocks become lines; other
    white space is collapsed, in `<pre>` too. The result is plain text, not safe HTML."""

    timeout: Timeout = DEFAULT_TIMEOUT
    """Processor time for one text."""

    def emit(self, code: Code) -> None:
        timeout = self.timeout
        emit_on_text(code, lambda text: strip_html(text, timeout))
