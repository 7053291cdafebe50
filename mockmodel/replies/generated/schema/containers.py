"""Plans for objects and arrays: which properties and how many items, with the planner asked for each child."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, count, islice, product
from typing import TYPE_CHECKING, NamedTuple

from mockmodel.replies.generated.schema.cases import Case, negated
from mockmodel.replies.generated.schema.checking import declared_for, first_error
from mockmodel.replies.generated.schema.effort import CHARACTERS_PER_STEP, spend
from mockmodel.replies.generated.schema.node import Node, each, identity, size_range
from mockmodel.replies.generated.schema.plan import Plan, filled
from mockmodel.replies.generated.schema.spot import Spot
from mockmodel.replies.generated.words import stems

if TYPE_CHECKING:
    from mockmodel.replies.generated.schema.planner import Planner

COMFORTABLE_DEPTH = 6
OVERDRAFT = 12  # a first item or a non-null value matters enough to take this much more room than is left
_MOST_REPEATS = 300
_TURN_LENGTH = 6
_STRING = Node(type=["string"])


class Child(NamedTuple):
    plan: Plan
    nodes: list[Node]
    spot: Spot


def objects(planner: "Planner", case: Case, spot: Spot) -> Iterator[Plan]:
    state, spot = planner.state, _inside(case, spot)
    declared = list(dict.fromkeys(chain(*each(case, "properties"), *each(case, "required"))))
    required = dict.fromkeys(chain(*each(case, "required")))
    fewest, most = size_range(case, "Properties")
    rivals = stems(" ".join(declared[:40])[:1000])
    spend(len(declared) // 4)

    def child(name: str, needs_clue: bool = False) -> Child | None:
        spend(1 + len(name) // CHARACTERS_PER_STEP)
        if first_error(each(case, "propertyNames"), name):
            return None
        inner = replace(spot, path=(*spot.path, name), key=name, rivals=rivals, needs_clue=needs_clue)
        nodes, lesson = _property_nodes(case, name), state.lessons.get(name)
        return (lesson and _first(planner, [*nodes, lesson], inner)) or _first(planner, nodes, inner)

    if spot.needs_clue or max(len(required), fewest) > most:
        return
    children = {}
    for name in required:
        if (found := child(name)) is None:
            return
        children[name] = found
    # A tool that lists no required arguments usually needs those that have no default.
    asks_all = not state.is_call or not (required or each(case, "required"))
    for name in declared:
        if name not in children and len(children) < most and not spot.lean and state.room > -OVERDRAFT:
            nodes = _property_nodes(case, name)
            wanted = asks_all and not (state.is_call and each(nodes, "default"))
            if (not wanted or _affords(planner, nodes, essential=not spot.path)) and (found := child(name, not wanted)):
                children[name] = found
    is_map = not declared and not spot.lean and (bool(spot.path) or not state.is_call)
    _add(children, chain(declared, _invented_names(planner, case, spot)), int(min(max(fewest, is_map), most)), child)
    if len(children) < fewest:
        planner.stuck(spot, f"fewer than {fewest} properties are possible")
        return
    order = {name: index for index, name in enumerate(declared)}

    def varied(chosen: dict[str, Child]) -> Iterator[Plan]:
        names = sorted(chosen, key=lambda name: order.get(name, len(order)))
        for plans in _variations(planner, [chosen[name] for name in names]):
            yield dict(zip(names, plans, strict=True))

    # Other sets of names, for when this one turns out to break a condition or to repeat an item.
    least = {name: children[name] for name in required}
    others = ({**least, name: found} for name in declared if name not in least and (found := child(name)))
    yield from _in_turns(varied(chosen) for chosen in chain([children, least], others) if fewest <= len(chosen) <= most)


def _add(children: dict[str, Child], names: Iterator[str], until: int, child: Callable[[str], Child | None]) -> None:
    misses = 0
    while len(children) < until and misses < _MOST_REPEATS and (name := next(names, None)) is not None:
        if name not in children and (found := child(name)):
            children[name], misses = found, 0
        misses += 1


def _property_nodes(case: Case, name: str) -> list[Node]:
    nodes = [inner for node in case for inner in declared_for(node, name) or each([node], "additionalProperties")]
    return nodes or each(case, "unevaluatedProperties")


def _invented_names(planner: "Planner", case: Case, spot: Spot) -> Iterator[str]:
    spot, rules = replace(spot, key=""), [_STRING, *each(case, "propertyNames")]
    closed = any(node.get("enum") == [] for node in each(case, "additionalProperties"))
    wishes = [[Node(pattern=pattern)] for patterns in each(case, "patternProperties") for pattern in patterns]
    streams = [planner.values([*rules, *wish], spot) for wish in wishes + [[]] * (not closed)]
    return map(filled, _in_turns(streams))


def _in_turns(streams: Iterable[Iterator[Plan]]) -> Iterator[Plan]:
    """A few from each stream, round and round, so that an endless one does not hide the others."""
    again: list[Iterator[Plan]] = []
    for stream in chain(streams, again):
        taken = 0
        for taken, plan in enumerate(islice(stream, _TURN_LENGTH), 1):  # noqa: B007
            yield plan
        if taken == _TURN_LENGTH:
            again.append(stream)


def arrays(planner: "Planner", case: Case, spot: Spot) -> Iterator[Plan]:
    state, spot = planner.state, _inside(case, spot)
    fewest, most = size_range(case, "Items")
    own = stems(spot.key[:80])
    spend(len(state.clues.all) // 64)
    for clue in state.clues.all:
        unused = isinstance(clue.value, list) and clue not in state.used and (state.is_call or clue.labels & own)
        if unused and first_error(case, clue.value) is None:
            state.used += (clue,)
            yield clue.value
    if fewest > most:
        return
    spend(fewest)
    wanted = max([fewest, *map(len, each(case, "prefixItems"))])
    counted = [clue.value for clue in state.clues.all if type(clue.value) is int and clue.labels & own]
    if counted and not state.is_call and not spot.lean and 0 < counted[0] <= 12:
        wanted = max(wanted, counted[0])  # "name three colours"

    def by_length() -> Iterator[Iterator[Plan]]:
        others = range(fewest, int(min(fewest + 4, most + 1)))
        for attempt, length in enumerate((int(min(wanted, most)), *others)):
            children = _items(planner, case, replace(spot, lean=True) if attempt else spot, length)
            if children is not None and (children or not spot.needs_clue):
                yield map(list, _variations(planner, children))
            elif length == fewest:
                return

    yield from _in_turns(by_length())


def _items(planner: "Planner", case: Case, spot: Spot, length: int) -> list[Child] | None:
    """`length` items if they can be had, and more if `contains` needs them, the prompt lists them or there is room."""
    state = planner.state
    fewest, most = size_range(case, "Items")
    owed = {node: node.get("minContains", 1) for node in case if "contains" in node}
    prefix = max(map(len, each(case, "prefixItems")), default=0)
    unique = _Unique(planner) if any(each(case, "uniqueItems")) else None
    children: list[Child] = []
    from_prompt = False
    for index in count():
        nodes = _item_nodes(case, index)
        due = [node for node in owed if owed[node] > 0]
        extra = index >= length and not due
        if index >= most or (extra and (spot.lean or prefix or (index >= (8 if from_prompt else 2)))):
            break
        if extra and not from_prompt and not _affords(planner, nodes, essential=not index):
            break
        needs_clue = spot.needs_clue or (extra and (from_prompt or (state.is_call and index > 0)))
        inner = replace(spot, path=(*spot.path, index), item=index, items=max(length, 2), needs_clue=needs_clue)
        nodes += [negated(node["contains"]) for node in owed if node not in due and "maxContains" in node]
        used = state.used
        payable = _payable(planner, nodes, due, inner)
        for paying in (payable, [])[: 1 + bool(payable)]:
            wish = nodes + [node["contains"] for node in paying]
            if found := unique.first(wish, inner) if unique else _first(planner, wish, inner):
                owed.update({node: owed[node] - 1 for node in paying})
                break
        if not found or (index >= max(length, prefix) and due and not paying):
            break
        children.append(found)
        from_prompt = state.used != used and not isinstance(found.plan, dict)
    if len(children) < fewest or any(debt > 0 for debt in owed.values()):
        planner.stuck(spot, "the items that the array must hold are not possible")
        return None
    return children


def _payable(planner: "Planner", nodes: list[Node], due: list[Node], spot: Spot) -> list[Node]:
    """Those of the nodes with a `contains` that one item can satisfy together."""
    used, payable = planner.state.used, list[Node]()
    for node in due:
        if _first(planner, nodes + each([*payable, node], "contains"), spot):
            payable.append(node)
    planner.state.used = used
    return payable


def _item_nodes(case: Case, index: int) -> list[Node]:
    nodes = [
        node["prefixItems"][index] if index < len(node.get("prefixItems", ())) else node["items"]
        for node in case
        if index < len(node.get("prefixItems", ())) or "items" in node
    ]
    return nodes or ([] if each(case, "contains") else each(case, "unevaluatedItems"))


class _Unique:
    """Hands out items that differ. Places with the same schema draw on one stream, so no value is tried twice."""

    def __init__(self, planner: "Planner") -> None:
        self.planner = planner
        self.streams: dict[tuple[Node, ...], Iterator[Plan]] = {}
        self.seen: set[Hashable] = set()

    def first(self, nodes: list[Node], spot: Spot) -> Child | None:
        fresh = self.planner.values(nodes, spot)
        shared = () if spot.needs_clue else self.streams.setdefault(tuple(nodes), self.planner.values(nodes, spot))
        for plan in chain(islice(fresh, len(self.seen) < 6), islice(shared, _MOST_REPEATS)):
            if (key := identity(filled(plan))) not in self.seen:
                self.seen.add(key)
                return Child(plan, nodes, spot)
        return None


def _inside(case: Case, spot: Spot) -> Spot:
    """Recursion goes one level down, and ends there as soon as it may."""
    recursive = any(node in spot.above for node in case if "properties" in node or "items" in node)
    lean = spot.lean or recursive or len(spot.path) > COMFORTABLE_DEPTH
    return replace(spot, above=spot.above.union(case), lean=lean)


def _affords(planner: "Planner", nodes: Sequence[Node], essential: bool) -> bool:
    weight = max([node.weight for node in nodes], default=1)
    if weight > max(planner.state.room + OVERDRAFT * essential, essential):
        return False
    planner.state.room -= weight
    return True


def _first(planner: "Planner", nodes: list[Node], spot: Spot) -> Child | None:
    return next((Child(plan, nodes, spot) for plan in planner.values(nodes, spot)), None)


def _variations(planner: "Planner", children: list[Child]) -> Iterator[tuple[Plan, ...]]:
    """The children as they are, and then every mix with their other values, taking in one new value at a time."""
    known = [[child.plan] for child in children]
    yield tuple(child.plan for child in children)
    streams = [(index, planner.values(child.nodes, child.spot)) for index, child in enumerate(children)]
    for index, stream in streams:
        seen = {identity(filled(plan)) for plan in known[index]}
        spend(1 + len(seen) // 8)
        for plan in islice((plan for plan in islice(stream, 40) if identity(filled(plan)) not in seen), 1):
            streams.append((index, stream))
            for mix in product(*known[:index], [plan], *known[index + 1 :]):
                spend(1 + len(mix) // 8)
                yield mix
            known[index].append(plan)
