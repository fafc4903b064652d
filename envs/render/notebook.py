"""Positions as Jupyter shows them."""

import base64
import html
import io

from marblegym.envs.core.arrays import Games
from marblegym.envs.core.rules import Rules
from marblegym.envs.render.picture import HEIGHT, WIDTH, render_picture

_MOST_SHOWN = 6


def boards_html(rules: Rules, games: Games, title: str) -> str:
    pictures = []
    for game in games[:_MOST_SHOWN]:
        render_picture(rules, game).resize((WIDTH // 2, HEIGHT // 2)).save(file := io.BytesIO(), "PNG")
        source, text = (
            base64.b64encode(file.getvalue()).decode(),
            html.escape(rules.notation.format_position(game)),
        )
        pictures.append(f'<img src="data:image/png;base64,{source}" alt="{text}" style="display:inline">')
    shown = f"; the first {_MOST_SHOWN} are shown" * (len(games) > _MOST_SHOWN)
    return f"<p>{html.escape(title)}{shown}</p>{' '.join(pictures)}"
