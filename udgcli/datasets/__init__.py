"""Readers for digits, images and tables. All of them write one prepared store."""
