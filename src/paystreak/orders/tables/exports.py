"""What is known of the order exports of shop platforms, as data."""

from collections.abc import Iterable
from dataclasses import dataclass

from paystreak.orders.tables.names import stem


@dataclass(frozen=True)
class Export:
    """One platform's report. Columns of money that it does not list are never used."""

    name: str
    marks: tuple[str, ...]
    """The columns by which it is known."""
    columns: dict[str, str | tuple[str, ...]]
    """By role, its column. Of several, the first that is there serves, but all mark `cancelled`."""
    first_row_speaks: bool = False
    """An order's status stands on its first row alone."""
    unpriced_is_unsold: bool = False
    """A line has no price until it has been paid for."""
    negative_is_return: bool = False
    """A refund has a negative value, whatever the sign of its quantity."""
    quantity_is_net: bool = False
    """Refunded units are already off the quantity, though they are in the order's refund too."""
    quotes_cells: bool = True
    not_goods: tuple[str, str] | None = None
    """A pattern for the items that are no sale, and the words for why they are left out."""


_AMAZON: dict[str, str | tuple[str, ...]] = {
    "item": "sku",
    "label": "product-name",
    "date": "purchase-date",
    "value": "item-price",  # That of the whole line.
    "discount": "item-promotion-discount",
    "tax": "item-tax",  # Inside the price where that is the custom.
}

EXPORTS = [
    Export(
        "Shopify's orders",
        ("Name", "Lineitem name"),
        {
            "basket": "Name",
            "item": "Lineitem name",
            "date": "Created at",
            "customer": "Email",
            "quantity": "Lineitem quantity",
            "price": "Lineitem price",
            "discount": "Lineitem discount",
            "order_discount": "Discount Amount",
            "order_refund": "Refunded Amount",
            "cancelled": ("Financial Status", "Cancelled at"),
            "subtotal": "Subtotal",
            "order_total": "Total",
            "order_tax": "Taxes",
            "shipping": "Shipping",
        },
        first_row_speaks=True,
        not_goods=("^Tip$", "as tips"),
    ),
    Export(
        "Amazon's report of all orders",
        ("amazon-order-id", "item-price"),
        _AMAZON | {"basket": "amazon-order-id", "quantity": ("quantity", "quantity-shipped")},
        unpriced_is_unsold=True,
        quotes_cells=False,
    ),
    Export(
        "Amazon's order report",
        ("order-id", "order-item-id", "quantity-purchased", "item-price"),
        _AMAZON
        | {"basket": "order-id", "quantity": "quantity-purchased", "customer": "buyer-email"},
        quotes_cells=False,
    ),
    Export(
        "Etsy's sold order items",
        ("Sale Date", "Item Name", "Listing ID"),
        {
            "basket": "Order ID",
            "item": "Item Name",  # The SKU is optional.
            "customer": "Buyer",
            "quantity": "Quantity",
            "price": "Price",
            "order_discount": "Discount Amount",
        },
    ),
    Export(
        "Square's item details",
        ("Transaction ID", "Item", "Net Sales"),
        {
            "basket": "Transaction ID",
            "item": "Item",
            "variant": "Price Point Name",
            "value": "Net Sales",
        },
        negative_is_return=True,
        not_goods=(r"\(Voided\)", "as voided"),
    ),
    Export(
        "WooCommerce's orders",
        ("Order Number", "Item Name", "Item Cost"),
        {
            "basket": "Order Number",
            "item": ("SKU", "Item Name"),
            "label": "Item Name",
            "customer": "Email (Billing)",
            "quantity": ("Quantity (- Refund)", "Quantity"),
            "price": "Item Cost",  # After coupons, and without tax.
            "order_refund": "Order Refund Amount",
            "order_total": "Order Total Amount",
            "order_tax": "Order Total Tax Amount",
            "shipping": "Order Shipping Amount",
        },
        quantity_is_net=True,
    ),
    Export(
        "Toast's item selection details",
        ("Order Id", "Menu Item", "Net Price"),
        {"basket": "Order Id", "item": "Menu Item", "date": "Order Date", "value": "Net Price"},
    ),
]


def export_of(names: Iterable[str]) -> Export | None:
    """The export that has these columns, if it is a known one."""
    stems = set(map(stem, names))
    return next((each for each in EXPORTS if stems.issuperset(map(stem, each.marks))), None)
