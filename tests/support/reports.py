"""Reading a report as its script does."""

import base64
import gzip
import re


def pages(file):
    """Each page's HTML by its address."""
    found = re.findall(r'<template data-address="([^"]*)">([^<]*)<', file.read_text("utf-8"))
    return {key: gzip.decompress(base64.b64decode(each)).decode() for key, each in found}
