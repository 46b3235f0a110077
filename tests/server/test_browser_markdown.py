"""Replies are drawn as Markdown, and the values in them keep every character."""

from browsing import open_app

VALUES = [
    r"C:\Users\me\_private\#1",
    r"\\nas\share\*\[old]",
    r"a\|b \`c\` \~",
    "2**3**4",
    "2*3*4",
    "(a+b)*c*(d+e)",
    "x ** 2 + y ** 2",
    "f(*args, **kwargs) and g(**more)",
    "src/**/*.py and lib/**/*.js",
    "*.py,*.js",
    "**** **** **** 4242",
    "*Tr0ub4dor*",
    "*67*1#",
    "_private_",
    "__init__.py",
    "é*a*é",
    "a~~b~~c",
    "pa`ss`word",
    "two  spaces",
    "+ 44 20 7946 0000",
    "- 5 degrees",
    "> 5 mg",
    ">=3.11",
    "# 12",
    "---",
    "```4471",
]
MARKED = {
    "It is **5821**.": "It is <strong>5821</strong>.",
    "(**a b**), **Name:** *cat*'s": "(<strong>a b</strong>), <strong>Name:</strong> <em>cat</em>'s",
    "***both*** and ~~gone~~": "<strong><em>both</em></strong> and <del>gone</del>",
    r"**C:\_a\#1** and **2**3**": r"<strong>C:\_a\#1</strong> and <strong>2**3</strong>",
    "`a*b*`/`c`, *in 1984 too*": "<code>a*b*</code>/<code>c</code>, <em>in 1984 too</em>",
    "密码是**5821**。": "密码是<strong>5821</strong>。",
}


def drawn(page, texts, read):
    """For each text, what `read` finds in the `box` that it is drawn into."""
    script = f"""async (texts) => {{
        const {{ markdown }} = await import("/web/markdown.js");
        const boxes = texts.map(() => document.createElement("div"));
        return boxes.map((box, at) => (box.append(...markdown(texts[at])), {read}));
    }}"""
    return page.evaluate(script, texts)


def test_a_value_keeps_every_character_and_marks_that_stand_apart_are_drawn(page, daemon):
    open_app(page, daemon)
    texts = [form.format(value) for value in VALUES for form in ("{}", "It is {}, I think.")]
    assert drawn(page, texts, "box.textContent") == texts
    assert drawn(page, list(MARKED), "box.firstChild.innerHTML") == list(MARKED.values())

    cells = "[...box.querySelectorAll('td')].map((cell) => cell.textContent)"
    assert drawn(page, ["|a|b|\n|-|-|\n|`x|y`|p\\|q|"], cells) == [["x|y", "p|q"]]
    markers = "[...box.querySelectorAll('li')].map((item) => item.style.listStyleType)"
    assert drawn(page, ["3. a\n007) b", "- 2 eggs\n- 3 pears"], markers) == [['"3. "', '"007) "'], ["", ""]]

    address = f"{daemon.url}/wiki/Mercury_(planet)"
    links = [form.format(address) for form in ("[Mercury]({})", "(see {}).", "{}, or")]
    assert drawn(page, links, "box.querySelector('a').href") == [address] * 3
