"""Unattended runs.

The daemon itself stays small: all that needs audio or a record is a job in a process of its own.
"""
