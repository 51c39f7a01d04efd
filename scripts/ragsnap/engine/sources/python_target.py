"""What lookup.function names, be it a function or a retriever: which arguments it takes, and how it is called."""

import copy
import importlib
import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial, reduce
from inspect import Parameter
from pathlib import Path
from types import ModuleType
from typing import Any

from ragsnap.base.errors import InputError

# What ragsnap itself may pass, beside the query.
RUN_KEYWORDS = ("search_mode", "top_k", "kb_scope")
# Where no first argument is required, one of these names says which takes the query.
_QUERY_NAMES = ("question", "q", "text", "query_text", "query_str")
_FRAMEWORKS = ("langchain", "llama_index")
_RETRIEVER_METHODS = ("invoke", "retrieve")
_POSITIONAL = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)
_BY_NAME = (Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY)


class Target:
    def __init__(self, module: ModuleType, attribute: str, name: str) -> None:
        named: Any = reduce(getattr, attribute.split("."), module)
        self._retriever, self._method = _retriever_and_method(named, name)
        self._function = getattr(named, self._method) if self._retriever is named else named
        self._receiver = _behind_invoke(self._retriever) or self._function
        supplied = ("run_manager",) if self._receiver is self._function else ("run_manager", "config")
        self._parameters = [each for each in _parameters(self._receiver) if each.name not in supplied]
        self._takes_any = any(each.kind is Parameter.VAR_KEYWORD for each in self._parameters)
        self._query = self._query_parameter(name)
        self.query_name = self._query.name if self._query else "query"
        self._is_the_teams = not _is_a_frameworks(self._receiver)
        self.names = {each.name for each in self._parameters if each.kind in _BY_NAME and each is not self._query}
        if self._takes_any and self._receiver is not self._function:
            self.names |= _store_keywords(self._retriever)
        self.files = list(self._files(module))

    def _query_parameter(self, name: str) -> Parameter | None:
        """None where the query goes into **keywords."""
        named = next((each for each in self._parameters if each.name == "query"), None)
        kinds = {each.kind: each for each in self._parameters}
        first = next((each for each in self._parameters[:1] if each.kind in _POSITIONAL), None)
        if first and first.name in RUN_KEYWORDS:
            first = None
        if named or (first and first.default is Parameter.empty):
            return named or first
        if alike := [each for each in self._parameters if each.name in _QUERY_NAMES and each.kind in _BY_NAME]:
            return alike[0]
        if self._takes_any and self._retriever is None:
            return None
        if place := first or kinds.get(Parameter.VAR_POSITIONAL):
            return place
        raise InputError(
            f"{name} takes no query. Give it a first parameter for that, or one named `query`. "
            "If it builds a retriever, assign that to a variable, and name the variable."
        )

    def takes(self, keyword: str) -> bool:
        """A framework's **kwargs swallow what they do not know, so only the team's own count as a place."""
        is_open = self._takes_any and self._is_the_teams
        if keyword in RUN_KEYWORDS and self._retriever is not None:
            is_open = False
        return keyword in self.names or (is_open and keyword != self.query_name)

    def takes_option(self, option: str) -> bool:
        is_passed_on = self._takes_any and (self._retriever is None or self._receiver != self._function)
        return self.takes(option) or self._is_attribute(option) or (is_passed_on and option != self.query_name)

    def required(self) -> list[str]:
        wanted = (each for each in self._parameters if each.default is Parameter.empty and each is not self._query)
        return [each.name for each in wanted if each.kind in (*_POSITIONAL, *_BY_NAME)]

    def _is_attribute(self, option: str) -> bool:
        is_held = hasattr(self._retriever, option) and not callable(getattr(self._retriever, option))
        return self._retriever is not None and is_held and option not in self.names

    def with_options(self, options: Mapping[str, Any]) -> Callable[[str, Mapping[str, Any]], Any]:
        """A call that takes the query and further keywords. A retriever's attributes are set on a copy of it."""
        function = self._function
        attributes = {name: value for name, value in options.items() if self._is_attribute(name)}
        if attributes:
            retriever = copy.copy(self._retriever)
            for name, value in attributes.items():
                setattr(retriever, name, copy.deepcopy(value))
            function = getattr(retriever, self._method)
        fixed = {name: value for name, value in options.items() if name not in attributes}

        def call(query: str, keywords: Mapping[str, Any]) -> Any:
            # A function that appends to a history must not change the case.
            given = copy.deepcopy({**fixed, **keywords})
            if self.query_name == "query_bundle":  # A LlamaIndex query engine takes no plain text.
                query = importlib.import_module("llama_index.core").QueryBundle(query)
            is_named = self._query is None or (self._query.kind in _BY_NAME and not self._goes_first())
            if is_named and self._receiver is self._function:
                return function(**{self.query_name: query}, **given)
            return function(query, **given)

        return call

    def _goes_first(self) -> bool:
        """A decorator may pass on the first argument under a name of its own."""
        return self.query_name != "query" and self._query is self._parameters[0] and self._query.kind in _POSITIONAL

    def _files(self, module: ModuleType) -> Iterator[Path]:
        """The module's file, and where the code is defined, through any partials and decorators."""
        function = self._receiver
        while isinstance(function, partial):
            function = function.func
        for each in (module, function, inspect.unwrap(function), type(getattr(function, "__self__", function))):
            with suppress(TypeError, OSError):
                yield Path(inspect.getfile(each))


def _retriever_and_method(named: Any, name: str) -> tuple[Any, str]:
    """None and nothing, for a function."""
    if inspect.ismethod(named) and named.__name__.removeprefix("a") in _RETRIEVER_METHODS and _is_a_frameworks(named):
        return named.__self__, named.__name__
    if callable(named):
        return None, ""
    for method in _RETRIEVER_METHODS:
        if callable(getattr(named, method, None)):
            return named, "ainvoke" if hasattr(named, "ainvoke") and _is_async_only(named) else method
    advice = "Name the method that searches, as in module:object.method."
    if hasattr(named, "as_retriever"):
        advice = "Assign its .as_retriever() to a variable, and name that."
    raise InputError(f"{name} is neither a function nor a retriever: its type is {type(named).__name__}. {advice}")


def _behind_invoke(retriever: Any) -> Any:
    """LangChain's invoke takes any keyword, so only the code behind it tells which of them have a place."""
    if type(retriever).__name__ == "RunnableLambda":
        return getattr(retriever, "func", None) or getattr(retriever, "afunc", None)
    return getattr(retriever, "_get_relevant_documents", None)


def _is_async_only(runnable: Any) -> bool:
    """LangChain cannot `invoke` a RunnableLambda around an async function, or a chain that has one as a step."""
    if hasattr(runnable, "afunc") and not hasattr(runnable, "func"):
        return True
    steps = getattr(runnable, "steps", None) or getattr(runnable, "steps__", None) or ()
    inner = [*(steps.values() if isinstance(steps, Mapping) else steps)]
    inner += [part for name in ("bound", "runnable", "mapper") if (part := getattr(runnable, name, None)) is not None]
    return any(_is_async_only(each) for each in inner if hasattr(each, "ainvoke"))


def _is_a_frameworks(function: Any) -> bool:
    return str(getattr(function, "__module__", "")).startswith(_FRAMEWORKS)


def _parameters(function: Any) -> list[Parameter]:
    try:
        return list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):  # Compiled code may have no signature.
        return [Parameter("query", Parameter.POSITIONAL_ONLY)]


def _store_keywords(retriever: Any) -> set[str]:
    """A LangChain vector store's retriever hands its keywords, such as k and filter, to the store."""
    search = getattr(getattr(retriever, "vectorstore", None), "similarity_search", None)
    if search is None or not hasattr(retriever, "search_type"):
        return set()
    named = {each.name for each in _parameters(search)[1:] if each.kind in _BY_NAME}
    return (named | set(getattr(retriever, "search_kwargs", ()))) - set(RUN_KEYWORDS)
