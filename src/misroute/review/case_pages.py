"""The pages of the cases that need a person."""

from flask import Blueprint, render_template

pages = Blueprint("cases", __name__)


@pages.get("/")
def first() -> str:
    return render_template("base.html")
