"""Classes that a notebook defines with pydantic."""

import enum  # noqa: F401
import typing  # noqa: F401

import numpy as np  # noqa: F401
import pydantic  # noqa: F401
from families.records import outcome
from sweep import Case


def results(model):
    cls, data = type(model), model.model_dump(round_trip=True)
    field = next(iter(cls.model_fields))
    return [
        (repr(model), data, sorted(model.model_fields_set), repr(model.model_copy(deep=True))),
        (outcome(model.model_dump_json), outcome(cls.model_json_schema)),
        (outcome(cls.model_validate, data), outcome(cls.model_validate, {field: "wrong"})),
        (outcome(setattr, model, field, "-1"), repr(model)),
    ]


_CONFIGURED = """
class Job(pydantic.BaseModel, {}):
    size: int = pydantic.Field(ge=0, description="How many")
    tags: list[str] = pydantic.Field(default_factory=lambda: ["new"])
    _seen: int = pydantic.PrivateAttr(default=7)
value = Job(size=3, other=1)
"""
_MODELS = {
    **{
        options: _CONFIGURED.format(options)
        for options in [
            *("extra='ignore'", "extra='allow'", "frozen=True", "validate_assignment=True"),
            *("strict=True", "defer_build=True", "alias_generator=lambda name: name.lower()"),
        ]
    },
    "validators, serializers and computed fields": """
        LIMIT = 10
        class Job(pydantic.BaseModel):
            size: typing.Annotated[int, pydantic.AfterValidator(lambda size: min(size, LIMIT))]
            name: str = "job"
            @pydantic.field_validator("name")
            @classmethod
            def titled(cls, name): return name.title()
            @pydantic.model_validator(mode="after")
            def checked(self): return self
            @pydantic.field_serializer("name")
            def loud(self, name): return name.upper()
            @pydantic.computed_field
            @property
            def twice(self) -> int: return 2 * self.size
        value = Job(size=30, name="index")
        """,
    "nested models, an enum and a tagged union": """
        class Colour(enum.Enum): RED = "red"
        class Cat(pydantic.BaseModel):
            kind: typing.Literal["cat"] = "cat"
            colour: Colour = Colour.RED
        class Dog(pydantic.BaseModel):
            kind: typing.Literal["dog"] = "dog"
        class Home(pydantic.BaseModel):
            pet: Cat | Dog = pydantic.Field(discriminator="kind")
        value = Home(pet=Cat())
        """,
    "a model that holds its own kind": """
        class Tree(pydantic.BaseModel):
            children: list["Tree"] = []
        value = Tree(children=[Tree()])
        """,
    "a generic model": """
        T = typing.TypeVar("T")
        class Box(pydantic.BaseModel, typing.Generic[T]):
            item: T
        value = Box[int](item="3")
        """,
    "a derived model, defined in a function": """
        def make(default):
            class Base(pydantic.BaseModel):
                size: int = default
                def model_post_init(self, context): self.size += 1
            class Derived(Base):
                name: str = "derived"
            return Derived()
        value = make(4)
        """,
    "a root model": "class Sizes(pydantic.RootModel[list[int]]): pass\nvalue = Sizes([1, 2])",
    "a model made by a call": "value = pydantic.create_model('Job', size=(int, 1))()",
    "the library's own types": """
        class Site(pydantic.BaseModel):
            port: pydantic.PositiveInt
            key: pydantic.SecretStr
            size: pydantic.ByteSize
        value = Site(port=1, key="key", size="1kB")
        """,
    "an array in a field": """
        class Weights(pydantic.BaseModel, arbitrary_types_allowed=True):
            array: np.ndarray
        value = Weights(array=np.arange(6.0)[::2])
        """,
}

CASES = {
    **{name: Case(source, "results(value)") for name, source in _MODELS.items()},
    "a dataclass": Case(
        """
        @pydantic.dataclasses.dataclass
        class Job:
            size: int = pydantic.Field(1, ge=0)
        value = Job("3")
        """,
        "repr(value), type(value)('4'), outcome(type(value), -1)",
    ),
    "a type adapter": Case(
        """
        class Job(pydantic.BaseModel):
            size: int
        value = pydantic.TypeAdapter(list[Job])
        """,
        "value.validate_json('[{\"size\": 1}]')",
    ),
    "a function that validates its calls": Case(
        "@pydantic.validate_call\ndef value(size: int = 1): return 2 * size",
        "value('3'), outcome(value, 'wrong')",
    ),
    "an error": Case(
        """
        try:
            pydantic.TypeAdapter(int).validate_python("wrong")
        except pydantic.ValidationError as error:
            value = error.with_traceback(None)  # We would add its text as a note.
        """,
        "value.errors(), str(value)",
    ),
}
