"""The base of every stored shape."""

from pydantic import BaseModel, ConfigDict


class Shape(BaseModel):
    # Validators are built on first use, so a command pays only for the shapes it touches.
    model_config = ConfigDict(defer_build=True)
