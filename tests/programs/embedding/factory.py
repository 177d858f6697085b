def make_reply():
    return bytes(range(100))  # allocated
