"""Each app's tasks, and the scripted model of its agents.

An agent works only from what it is sent, so a fault spreads as far as its readers trust it. Some
check their inputs or try a tool again. The same request always gets the same reply.
"""

import json
import re
from random import Random

from apps import world
from apps.world import CITIES, GOODS, PEOPLE

from tests.support.server import ToolCall

OPENERS = ["", "", "Right. ", "Very well. ", "Here it is. ", "As requested. "]


def model(call):
    name = re.match(r"You are the (\w+)", call.system)[1]
    return AGENTS[name](call, Random(call.text))


def found(pattern, text, default=None):
    """The last match."""
    return (re.findall(pattern, text) or [default])[-1]


def use(name, **arguments):
    return ToolCall(name=name, arguments=arguments)


def say(chance, *wordings):
    return chance.choice(OPENERS) + chance.choice(wordings)


def again(call, chance):
    """Whether to repeat a call that gave nothing useful. An agent does so half of the time."""
    bad = [result for result in call.results if not re.search(r"\$|sold|Reship", result)]
    return len(bad) == 1 and bad[0] == call.results[-1] and chance.random() < 0.5


def last_call(call):
    made = next(m.tool_calls[-1] for m in reversed(call.prompt.messages) if m.tool_calls)
    return use(made.name, **made.arguments)


# invoice


def invoice_task(chance):
    items = {item: chance.randint(2, 30) for item in chance.sample(GOODS, chance.randint(1, 3))}
    who, city = chance.choice(PEOPLE), chance.choice(CITIES)
    total = sum(n * world.fact(item) for item, n in items.items()) + world.fact(city, "fee")
    wanted = " and ".join(f"{n} {item}" for item, n in items.items())
    return f"Write an invoice for {who}: {wanted}, delivered to {city}.", [who, f"${total} "]


def reader(call, chance):
    items = {item: int(n) for n, item in re.findall(r"(\d+) (\w+)", call.last)}
    who, city = found(r"for (\w+):", call.last), found(r"to (\w+)\.", call.last)
    return json.dumps({"customer": who, "items": items, "city": city})


def pricer(call, chance):
    order = json.loads(call.prompt.messages[1].text)
    if again(call, chance):
        return last_call(call)
    todo = [use("price", item=item) for item in order.get("items", {})]
    todo += [use("delivery", city=order["city"])] if "city" in order else []
    made = {str(c) for message in call.prompt.messages for c in message.tool_calls}
    if len(made) < len(todo):
        return todo[len(made)]
    results = "\n".join(call.results)
    prices = {item: int(each) for item, each in re.findall(r"(\w+): \$(\d+) each", results)}
    lines = [
        f"{item} come to ${n * prices[item]}"
        if chance.random() < 0.6
        else f"{n} x {prices[item]} = ${n * prices[item]} for the {item}"
        for item, n in order.get("items", {}).items()
        if item in prices
    ]
    lines += [f"delivery is ${fee}" for fee in re.findall(r"Delivery .*\$(\d+)", results)]
    return say(chance, f"On this order, {', and '.join(lines) or 'nothing has a price'}.")


def writer(call, chance):
    who = found(r'"customer": "(\w+)"', call.last, "the customer")
    total = sum(map(int, re.findall(r"\$(\d+)", call.last)))
    return say(chance, f"Invoice for {who}: ${total} is due.", f"Dear {who}, you owe ${total} now.")


# wages


def wages_task(chance):
    who, hours, rate = chance.choice(PEOPLE), chance.randint(12, 48), chance.randint(14, 60)
    bonus = chance.randint(20, 190)
    task = f"Pay {who} for {hours} hours at ${rate}, plus a ${bonus} bonus."
    return task, [who, f"${hours * rate + bonus}."]


def planner(call, chance):
    who, (hours, rate, bonus) = found(r"Pay (\w+)", call.last), re.findall(r"\d+", call.last)
    return say(
        chance,
        f"For {who}, take {hours} hours at ${rate}, and add ${bonus}.",
        f"We owe {who} {hours} hours at ${rate}; then add ${bonus}.",
    )


def solver(call, chance):
    hours, rate = map(int, found(r"(\d+) hours at \$(\d+)", call.last, (0, 0)))
    bonus = int(found(r"add \$(\d+)", call.last, 0))
    total = hours * rate + bonus
    return say(
        chance,
        f"{hours} x {rate} = {hours * rate}, so the pay is ${total}.",
        f"The hours earn ${hours * rate}, and the pay is ${total}.",
    )


def checker(call, chance):
    """It works the sum out again a third of the time, and otherwise only agrees."""
    total = found(r"\$(\d+)", call.last, 0)
    if chance.random() < 1 / 3:
        hours, rate, bonus = map(int, re.findall(r"\d+", call.prompt.messages[1].text))
        total = hours * rate + bonus
    return say(chance, f"I make it ${total}.", f"Approved at ${total}.")


def reporter(call, chance):
    who = found(r"(?:For|owe) (\w+)", call.text, "the worker")
    total = found(r"\$(\d+)", call.last, 0)
    return f"We pay {who} ${total}. TERMINATE"


# support


def support_task(chance):
    order, who = f"A-{chance.randint(100, 999)}", chance.choice(PEOPLE)
    if chance.random() < 0.4:
        task = f"This is {who}. Order {order} never came. Please send it again."
        return task, [f"Reshipped {order} to {world.home(order)}"]
    fee = chance.randint(10, 35)
    task = f"This is {who}. I returned order {order}. Refund it, less the ${fee} return fee."
    return task, [f"Refunded ${world.fact(order, low=60, high=480) - fee} on {order}"]


def triage(call, chance):
    task = call.prompt.messages[1].text
    if not call.results:
        return use("find_order", order=found(r"A-\d+", task))
    if again(call, chance):
        return last_call(call)
    record = call.results[-1]
    order, paid = found(r"A-\d+", record, "the order"), found(r"\$(\d+)", record, 0)
    if fee := found(r"\$(\d+)", task):
        note = say(chance, f"The charge on {order} was ${paid}, and we keep a fee of ${fee}.")
        return [note, use("transfer_to_billing")]
    city = found(r"to (\w+)", record, "the customer")
    note = say(chance, f"The parcel of {order} is lost, and must go to {city}.")
    return [note, use("transfer_to_shipping")]


def billing(call, chance):
    if "never came" in call.prompt.messages[1].text:
        return use("transfer_to_shipping")
    if not call.results or "Transferred" in call.results[-1]:
        amount = int(found(r"was \$(\d+)", call.text, 0)) - int(found(r"of \$(\d+)", call.text, 0))
        return use("refund", order=found(r"A-\d+", call.text), amount=amount)
    return closing(call, chance)


def shipping(call, chance):
    if not call.results or "Transferred" in call.results[-1]:
        city = found(r"(?:go|ships) to (\w+)", call.text, "unknown")
        return use("reship", order=found(r"A-\d+", call.text), city=city)
    return closing(call, chance)


def closing(call, chance):
    if not call.results[-1].startswith("Re"):
        return say(chance, "We are looking into it.", "Sorry, that did not work.") + " TERMINATE"
    return say(chance, f"{call.results[-1]}.", f"All done: {call.results[-1]}.") + " TERMINATE"


# travel


def travel_task(chance):
    who, city, nights = chance.choice(PEOPLE), chance.choice(CITIES), chance.randint(2, 14)
    total = world.fact(city, "fare") * 7 + nights * world.fact(city, "room") * 2
    needs = chance.choice([f"a flight and {nights} nights", f"{nights} nights and a flight"])
    return f"Budget a trip to {city} for {who}: {needs}.", [f"${total} ", city]


def supervisor(call, chance):
    """It goes by how many have spoken, so it sends nobody back to mend a report."""
    task = call.prompt.messages[1].text
    order = ["flights", "hotels"] if ": a flight" in task else ["hotels", "flights"]
    return [*order, "treasurer", "FINISH"][min(len(call.prompt.messages) - 2, 3)]


def flights(call, chance):
    if not call.results:
        return use("find_flight", city=found(r"trip to (\w+) for", call.prompt.messages[1].text))
    if again(call, chance):
        return last_call(call)
    if not (offer := found(r"(KL\d+) to (\w+), fare \$(\d+)", call.last)):
        return say(chance, "No flight is listed.", "I would allow a fare of $400.")
    return say(chance, "Take {} to {}, at a fare of ${}.".format(*offer))


def hotels(call, chance):
    city, nights = found(r"to (\w+) for .*?(\d+) nights", call.prompt.messages[1].text)
    if not call.results:
        return use("find_hotel", city=city)
    if again(call, chance):
        return last_call(call)
    rate = int(found(r"\$(\d+)", call.last, 100))
    stay = rate * int(nights)
    return say(
        chance,
        f"A room is ${rate} a night, so the stay costs ${stay}.",
        f"{nights} x {rate} = {stay}, and so the stay costs ${stay}.",
    )


def treasurer(call, chance):
    total = sum(int(found(rf"{lead} \$(\d+)", call.text, 0)) for lead in ("fare of", "stay costs"))
    city = found(r" to ([A-Z]\w+)", call.text)
    return say(chance, f"Allow ${total} for {city}.", f"The trip to {city} needs ${total} in all.")


# survey


def survey_task(chance):
    (first, second), year = chance.sample(CITIES, 2), chance.randint(2012, 2024)
    gap = abs(
        world.fact(first, year, low=200, high=990) - world.fact(second, year, low=200, high=990)
    )
    return f"How far apart were sales in {first} and in {second} in {year}?", [f" {gap} units"]


def lead(call, chance):
    first, second, year = re.findall(r"in (\w+)", call.last)
    return say(
        chance,
        f"One of you looks at {first}, and the other at {second}. Count only {year}.",
        f"First look at {first}; second, look at {second}, but only for {year}.",
    )


def analyst(place):
    def reply(call, chance):
        brief = call.prompt.messages[2].text
        if not call.results:
            cities = re.findall(r"at ([A-Z]\w+)", brief) or ["Oslo"]
            return use("sales", city=cities[place], year=int(found(r"\d{4,}", brief, 2025)))
        if again(call, chance):
            return last_call(call)
        if not (figure := found(r"in (\w+) sold (\d+)", call.last)):
            return say(chance, "I could not get the figure.", "A typical branch sells 500 units.")
        return say(chance, "Sales in {} were {} units.".format(*figure))

    return reply


def editor(call, chance):
    figures = [*map(int, re.findall(r"(\d+) units", call.text)), 0, 0]
    gap = abs(figures[0] - figures[1])
    return say(chance, f"They were {gap} units apart.", f"The gap is {gap} units.")


AGENTS = {
    **{f.__name__: f for f in (reader, pricer, writer, planner, solver, checker, reporter)},
    **{f.__name__: f for f in (triage, billing, shipping, supervisor, flights, hotels, treasurer)},
    "lead": lead,
    "first_analyst": analyst(0),
    "second_analyst": analyst(-1),
    "editor": editor,
}
APPS = {
    "invoice": ("invoice.py:app", invoice_task),
    "wages": ("teams.py:wages", wages_task),
    "support": ("teams.py:support", support_task),
    "travel": ("graphs.py:travel", travel_task),
    "survey": ("graphs.py:survey", survey_task),
}
