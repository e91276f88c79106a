"""The sign-off page's pictures, as shapes that a template turns into SVG."""
