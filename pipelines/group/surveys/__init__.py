"""Surveys: what the group level can ask of a model's maps beside a test.

Each is planned as a test of the mean, so that it gets the same people, checks and alignment. Its
own steps then take the test's place.
"""
