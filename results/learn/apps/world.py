"""The facts behind the apps' tools. They follow from their keys, so no file holds them."""

from random import Random

GOODS = ["chairs", "desks", "lamps", "shelves", "stools", "rugs", "screens", "cabinets"]
CITIES = ["Oslo", "Lima", "Cairo", "Hanoi", "Porto", "Quito", "Perth", "Dakar", "Riga", "Kyoto"]
PEOPLE = ["Maria", "Peter", "Aisha", "Kenji", "Olga", "Tomas", "Nadia", "Ravi", "Ingrid", "Diego"]


def fact(*key, low=20, high=99):
    return Random(repr(key)).randint(low, high)


def price(item: str) -> str:
    """Looks up the price of one piece."""
    return f"{item}: ${fact(item)} each" if item in GOODS else f"Error: no such item: {item}"


def delivery(city: str) -> str:
    """Looks up the delivery fee."""
    return f"Delivery to {city}: ${fact(city, 'fee')}"


def sales(city: str, year: int) -> str:
    """Looks up how many units a branch sold in a year."""
    return f"The branch in {city} sold {fact(city, year, low=200, high=990)} units in {year}."


def find_flight(city: str) -> str:
    """Finds the cheapest flight."""
    return f"Flight KL{fact(city, low=100, high=999)} to {city}, fare ${fact(city, 'fare') * 7}"


def find_hotel(city: str) -> str:
    """Finds a hotel."""
    return f"A room in {city} is ${fact(city, 'room') * 2} a night"


def find_order(order: str) -> str:
    """Looks up an order."""
    return f"Order {order}: paid ${fact(order, low=60, high=480)}, ships to {home(order)}"


def home(order):
    return CITIES[fact(order, "city", low=0, high=9)]


def refund(order: str, amount: int) -> str:
    """Pays a customer back."""
    return f"Refunded ${amount} on {order}"


def reship(order: str, city: str) -> str:
    """Sends an order again."""
    return f"Reshipped {order} to {city}"
