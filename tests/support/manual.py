"""Reads the manual's examples."""

import re
from pathlib import Path


def extract_examples(page, language):
    text = (Path(__file__).parents[2] / "docs" / page).read_text("utf-8")
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)
