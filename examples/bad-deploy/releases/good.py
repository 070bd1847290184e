from decimal import Decimal


def price(doc):
    doc.data["cents"] = int(Decimal(doc.data["price"].replace(",", ".")) * 100)
