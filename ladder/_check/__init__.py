"""Checking: is a kernel right, at the precision that it claims?"""
