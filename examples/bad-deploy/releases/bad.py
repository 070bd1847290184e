def price(doc):
    # Fails on "12,50", and makes 1998 of "19.99" without a word.
    doc.data["cents"] = int(float(doc.data["price"]) * 100)
