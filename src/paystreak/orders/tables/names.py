"""The names that columns usually have, in English and seven other languages.

The others are German, French, Spanish, Portuguese, Italian, Dutch and Indonesian. A name is
compared as its `stem`, so the lists hold no capitals, accents, spaces or linking words.
"""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from typing import Any


@lru_cache(4096)
def simplified(name: str) -> str:
    """A column's name without its case, accents, spacing and punctuation."""
    return "".join(_words(name))


@lru_cache(4096)
def stem(name: str) -> str:
    """The simplified name without a unit, as in "Price (EUR)", or a linking word such as "de"."""
    words = _words(_UNIT.sub("", name))
    return "".join(word for at, word in enumerate(words) if not at or word not in _LINKS)


def _words(name: str) -> list[str]:
    if name.isascii() and name.isalnum():
        return [name.lower()]
    name = re.sub(r"(?i)\bn ?[°º]|#", " no ", name).replace("%", " pct ").casefold()
    letters = unicodedata.normalize("NFKD", name)
    return re.findall(r"[^\W_]+", re.sub("[\u0300-\u036f]", "", letters))


_UNIT = re.compile(r"\((?!%)[^()]{1,4}\)\s*$|[ _](usd|eur|gbp|ht)$", re.I)
_LINKS = frozenset(["d", "da", "de", "del", "dell", "della", "di", "do", "du", "la", "van"])


def _any(names: str) -> frozenset[str]:
    return frozenset(names.split())


def _pairs(some: str, others: str) -> frozenset[str]:
    """Each word with each of the others, either way round: "order id" and "id order"."""
    pairs = [(one, other) for one in some.split() for other in others.split()]
    return frozenset(name for one, other in pairs for name in (one + other, other + one))


_ID = "id no nr num number code ref key nummer numero nro nomor cod codigo codice kode reference"
_NAME = "name title description desc bezeichnung nom libelle nombre nome naam nama"
_DESCRIPTION = "description descripcion descricao descrizione omschrijving beschreibung deskripsi"
_ORDER = (
    "bestel bestell bestellung auftrag auftrags commande pedido orden ordine bestelling pesanan"
)
_RECEIPT = (
    "rechnung rechnungs beleg bon kassenbon transaktion transaktions facture vente factura venta "
    "boleta transaccion venda fatura cupom transacao fattura scontrino vendita transazione factuur "
    "transactie transaksi faktur struk nota"
)
_RECEIPTS = f"invoice transaction receipt ticket bill cart txn trans {_RECEIPT}"
_PRODUCT = (
    "artikel produkt produit producto articulo produto artigo prodotto articolo produk barang"
)
_PRODUCTS = f"item product article dish menuitem {_PRODUCT}"
_CUSTOMERS = "customer client household member kunde kunden cliente klant pelanggan"
_DATE = "date datum fecha data tanggal tgl"
_PRICE = "preis prix precio preco prezzo prijs harga"
_DISCOUNT = "discount disc rabatt remise descuento desconto sconto korting diskon potongan"
_PERCENT = "rate pct percent percentage prozent satz taux porcentaje percentual percentuale persen"
_AMOUNT = "amount amt value total betrag montant importe monto valor importo bedrag"
_OUTLETS = "store outlet salesoutlet shop branch location till register terminal"
_OUTLET = (
    "filiale kasse magasin caisse tienda sucursal loja filial negozio winkel filiaal toko cabang"
)
_STATUS = "status statut estado situacao stato"
_UNDONE = "cancelled canceled cancel cancellation void voided refunded"

ITEM_IDS = _pairs(f"{_PRODUCTS} stock", _ID)
ITEM_CODES = _any("sku upc ean gtin barcode plu asin variantsku lineitemsku")
_ITEM_NAMES = _pairs(f"{_PRODUCTS} lineitem", f"{_NAME} {_DESCRIPTION}")
_DESCRIPTIONS = _any(f"{_DESCRIPTION} bezeichnung designation libelle")

PLURAL_ITEMS = _any(
    "items products articles itemlist productlist itemsbought itemspurchased produkte produits "
    "productos articulos produtos itens prodotti articoli producten artikelen"
)
BARE_NAMES = _any("name title nom nombre nome naam nama")
"""In a table of products, these are the product's."""
_LINES = "line lineitem orderline orderitem orderdetail orderdetails row"
LINE_IDS = _pairs(_LINES, _ID) | {"id", "line"}
NET_VALUES = _pairs("net", "sales amount revenue total value price") | _any("nettoumsatz")
PROFITS = _any("profit margin grossprofit netprofit gewinn marge lucro margen winst laba")
GROSS_VALUES = _any("grosssales extendedprice")
LINE_AMOUNTS = _pairs("line item lineitem", "discount discountamount refund refundamount")
_PROMOTIONS = _pairs("coupon promo promotion voucher", "amount value discount")
DISCOUNT_RATES = _pairs(_DISCOUNT, _PERCENT)
DISCOUNT_AMOUNTS = _pairs(_DISCOUNT, _AMOUNT) | _any("discounts") | _PROMOTIONS | LINE_AMOUNTS
STATUSES = _pairs(
    f"order financial payment item line lineitem transaction invoice {_ORDER} pagamento pago",
    f"{_STATUS} state",
) | _any(_STATUS)

USUAL = {
    "basket": [
        _any("basket basketid basketno basketnumber"),
        _pairs(f"order {_ORDER}", _ID),
        _pairs(f"{_RECEIPTS} sale", _ID) | {"tid"},
        _any(f"order {_ORDER} {_RECEIPTS}") - {"vente", "venta", "venda", "vendita", "nota"},
    ],
    "item": [
        ITEM_IDS,
        _any("item"),
        ITEM_CODES,
        _any(_PRODUCTS),
        _ITEM_NAMES,
        _DESCRIPTIONS,
        PLURAL_ITEMS,
    ],
    "label": [_any("label"), _ITEM_NAMES, _DESCRIPTIONS, _any(f"{_PRODUCTS} title")],
    "customer": [
        _pairs(f"{_CUSTOMERS} user shopper", _ID),
        _any(_CUSTOMERS),
        _pairs(_CUSTOMERS, f"{_NAME} email") | {"email"},
    ],
    "date": [
        _pairs(f"order sale sales purchase {_ORDER} {_RECEIPTS}", f"{_DATE} datetime timestamp"),
        _any("timestamp datetime orderedat soldat purchasedat datahora fechahora"),
        _any(_DATE),
        _any("createdat"),
    ],
    "clock": [
        _pairs("order invoice transaction sale purchase", "time"),
        _any("time timeofday uhrzeit zeit heure hora ora tijd jam waktu"),
    ],
    "value": [
        _any("value utility sales salesvalue salesamount revenue linetotal linevalue lineamount")
        | _any("umsatz ventes ventas vendas ricavo omzet penjualan")
        | (NET_VALUES - {"netprice", "pricenet"})
        | PROFITS,
        GROSS_VALUES,
    ],
    # These may be the total of a whole order, or hold tax, so a quantity and a price go first.
    "total": [
        _pairs("total", f"price amount value sales valor importe montant {_PRICE}")
        | _pairs("item line", "total totalprice totalamount")
        | _any(f"{_AMOUNT} subtotal spend gesamt gesamtpreis summe totale totaal totaalprijs")
        - {"value"}
    ],
    "quantity": [
        _any("quantity qty units unitssold quantityordered quantitysold qtysold qtyordered"),
        _pairs("item product line lineitem order sales", "quantity qty"),
        _any("menge anzahl stuck quantite qte cantidad unidades quantidade qtd qtde quantita qta")
        | _any("aantal hoeveelheid jumlah kuantitas"),
    ],
    "price": [
        _any("unitprice priceeach priceperunit itemprice einzelpreis stuckpreis stukprijs")
        | _pairs(f"{_PRICE} valor", "unitaire unitario unit perstuk satuan")
        | _any("eenheidsprijs"),
        _any(f"price sellingprice verkaufspreis {_PRICE}"),
        _any("productprice lineitemprice netprice"),
    ],
    "discount": [
        LINE_AMOUNTS - _pairs("line item lineitem", "refund refundamount"),
        DISCOUNT_RATES
        | (DISCOUNT_AMOUNTS - LINE_AMOUNTS - _PROMOTIONS)
        | _any(f"{_DISCOUNT} unitpricediscount"),
        _PROMOTIONS,
    ],
    "order_discount": [_pairs("order cart invoice basket", "discount discountamount")],
    "refund": [
        _pairs("line item lineitem", "refund refundamount")
        | _pairs("refund refunded", "amount value total")
        | _any("refund refunds refunded erstattung remboursement reembolso rimborso")
    ],
    "returned": [_pairs("return returned refund refunded", "quantity qty units")],
    "line": [LINE_IDS - {"line"}],
    "order_refund": [_pairs("order", "refund refundamount refundedamount")],
    "tax": [
        _pairs("tax vat", "amount value line item sales")
        | _any("tax taxes vat gst mwst ust steuer tva iva impuesto imposto btw ppn pajak")
    ],
    "cancelled": [
        STATUSES
        | _pairs(f"{_UNDONE} returned", "is flag order")
        | _pairs(_UNDONE, "at on date")
        | _any(f"{_UNDONE} returned storniert storno annule cancelado annullato geannuleerd batal")
    ],
    "currency": [
        _any("currency currencycode ordercurrency wahrung waehrung devise moneda moeda valuta")
        | _any("matauang")
    ],
    "outlet": [_pairs(f"{_OUTLETS} {_OUTLET}", f"{_ID} name") | _any(f"{_OUTLETS} {_OUTLET}")],
}
"""By role, tiers of names. An earlier tier wins, and two columns in one tier are a question."""

KNOWN = frozenset[str]().union(*(tier for role in USUAL.keys() - {"line"} for tier in USUAL[role]))

FOREIGN = _any(f"{_PRODUCT} {_PRICE}") | _pairs(f"{_PRODUCT} {_ORDER} {_RECEIPT}", f"{_ID} {_NAME}")
"""Names from the languages in which 1.250 is over a thousand."""


def are_order_lines(names: Iterable[Any]) -> bool:
    """Whether a mapping's keys are the names of an order line's columns, and not of items."""
    roles = "basket", "item", "quantity", "price", "value", "total", "customer"
    found = {role for name in names for role in roles if is_usual(str(name), role)}
    return len(found) > 1 and not found.isdisjoint(roles[:2])


def is_usual(name: str, role: str) -> bool:
    """Whether a column's name is one of those that a role usually has."""
    return any(stem(name) in tier for tier in USUAL[role])


_NOT_SOLD = re.compile(
    "cancel|void|fail|refund(?!able)|returned|return$|declined|rejected|denied|expired|abandoned"
    "|trash|deleted|chargeback|reversed|draft|storn|abgebrochen|fehlgeschlagen|abgelehnt|erstattet"
    "|retourniert|annul|echoue|refuse|rembourse|retourne|anulad|fallid|rechazad|reembols|devuelt"
    "|devoluc|devolvid|recusad|falh|fallit|rifiutat|rimborsat|mislukt|geweigerd|terugbetaald"
    "|batal|gagal|ditolak|dikembalikan"
)
# A part of it, a wish for it, or a refund that was itself turned down.
_STILL_SOLD = re.compile(
    "part|parcial|parzial|teil|request|pending|^(not?|non|un)(cancel|void|refund|return)"
    "|(cancel+ation|refund|return)(was)?(declined|rejected|denied|failed|cancel)"
)
_SOLD = re.compile(
    "paid|complet|ship|deliver|fulfil|success|succeed|ok|done|closed|confirm|approv|process|sold"
    "|sale|open|new|active|authori|captur|settl|invoic|sent|dispatch|pending|hold|placed|receiv"
    "|transit|bezahlt|versand|geliefert|abgeschlossen|paye|livre|expedie|pagad|pago|entreg|envia"
    "|conclu|pagato|consegn|spedit|betaald|verzonden|geleverd|lunas|selesai|dikirim"
)
_YES = re.compile(
    r"1|10|true|t|yes|y|x|ja|j|oui|si|sim|ya|wahr|vrai|[a-z]{0,9}\d+[a-z]{0,9}\d{3}.*"
)
_NO = re.compile("0*|false|f|no|n|nein|non|nao|nee|tidak|falsch|faux|na|nan|nat|null|none|not.*")


def means_unsold(status: str) -> bool:
    """Whether a status, such as "Cancelled" or "wc-failed", says that there was no sale."""
    word = simplified(status)
    return bool(_NOT_SOLD.search(word)) and not _STILL_SOLD.search(word)


def is_known_status(status: str) -> bool:
    word = simplified(status)
    return any(words.search(word) for words in (_SOLD, _NOT_SOLD, _STILL_SOLD)) or means_no(word)


def means_no(flag: str) -> bool:
    return bool(_NO.fullmatch(simplified(flag)))


def means_yes(flag: str) -> bool:
    """Whether a cell in a column such as "Cancelled" is a yes, or the date when it happened."""
    return bool(_YES.fullmatch(simplified(flag))) and not means_no(flag)
