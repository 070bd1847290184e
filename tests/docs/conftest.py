import pytest

pytest.register_assert_rewrite(
    *(f"tests.docs.{name}" for name in ("commands", "exempt", "likeness", "reader", "set_ups"))
)
