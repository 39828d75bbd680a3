import torch

from d2lnotes.viz import report_metrics, show_source, show_table


def double_value(value):
    """Return twice `value`."""
    return 2 * value


def test_show_table_escapes_markup():
    table_row = show_table(["name"], [["<b>|*a*_ $5 x_y"]]).markdown.splitlines()[-1]
    assert table_row == "| &#60;b&#62;&#124;&#42;a&#42;&#95; <span>&#36;</span>5 x_y |"


def test_show_source_splits_after_the_docstring():
    signature_and_docstring = 'def double_value(value):\n    """Return twice `value`."""'
    function_body = "    return 2 * value"
    assert (
        show_source(double_value).markdown
        == f"````python\n{signature_and_docstring}\n{function_body}\n````"
    )
    assert (
        show_source(double_value, part="head").markdown
        == f"````python\n{signature_and_docstring}\n````"
    )
    assert show_source(double_value, part="body").markdown == f"````python\n{function_body}\n````"


def test_report_metrics_attaches_plain_numbers():
    output = report_metrics(score=torch.tensor(0.5), count=3)
    assert list(output.mime_data.values()) == [{"score": 0.5, "count": 3}]
