def simulated_device(*a):
    pass
