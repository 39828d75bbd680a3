"""LaTeX rendered as SVG images, so that a page needs no script, font or network."""

import html
from base64 import b64encode

import ziamath

PIXELS_PER_EM = 16
FONT_SIZE = 1.08 * PIXELS_PER_EM  # the math font looks smaller than the text at equal size
BLOCK_FORMULA_CSS = "display: block; margin: 0.8em 0; overflow-x: auto; text-align: center"


def render_formula(latex: str, inline: bool) -> str:
    """Return `latex` as an HTML image: on the text's baseline if `inline`, else as a block."""
    try:
        formula = ziamath.Latex(latex.strip(), size=FONT_SIZE, inline=inline)
    except Exception:  # ziamath's errors have no common base class
        return f'<code class="invalid-formula">{html.escape(latex)}</code>'
    width_em = formula.getsize()[0] / PIXELS_PER_EM
    baseline_offset_em = formula.getyofst() / PIXELS_PER_EM
    svg_base64 = b64encode(formula.svg().encode()).decode("ascii")
    style = f"width: {width_em:.2f}em; max-width: none; vertical-align: {baseline_offset_em:.2f}em"
    image_tag = (
        f'<img class="formula" alt="{html.escape(latex)}" style="{style}" '
        f'src="data:image/svg+xml;base64,{svg_base64}">'
    )
    return image_tag if inline else f'<span style="{BLOCK_FORMULA_CSS}">{image_tag}</span>'
