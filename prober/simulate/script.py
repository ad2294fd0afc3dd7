class Manner:
    pass


def write_script(*a):
    pass
