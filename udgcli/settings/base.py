"""The base class and value types of every group of settings."""

from typing import Annotated, Any, ClassVar, Literal, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

T = TypeVar("T")


class Group(BaseModel):
    """Settings that belong together. A field's docstring is its comment in params.yaml and in the reference."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        use_attribute_docstrings=True,
        defer_build=True,
    )
    title: ClassVar[str] = ""


def _as_list(value: Any) -> Any:
    return [] if value in (None, "") else value if isinstance(value, list | tuple) else [value]


def _distinct(values: list[T]) -> list[T]:
    repeated = [value for position, value in enumerate(values) if value in values[:position]]
    if repeated:
        raise ValueError(f"{repeated[0]} is listed twice")
    return values


def _filled(values: list[T]) -> list[T]:
    if not values:
        raise ValueError("it needs at least one entry")
    return values


Auto = Literal["auto"]
Positive = Annotated[float, Field(gt=0)]
Weight = Annotated[float, Field(ge=0)]
Share = Annotated[float, Field(ge=0, le=1)]
MOST = 10_000_000
Count = Annotated[int, Field(ge=1, le=MOST)]
Width = Annotated[int, Field(ge=1, le=65_536)]
Text = Annotated[str, BeforeValidator(lambda value: "" if value is None else value)]
Items = Annotated[list[T], BeforeValidator(_as_list), AfterValidator(_distinct)]
SomeItems = Annotated[list[T], BeforeValidator(_as_list), AfterValidator(_distinct), AfterValidator(_filled)]
