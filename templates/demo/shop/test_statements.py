import unittest

import statements


class StatementTest(unittest.TestCase):
    def test_the_page_shows_one_customer(self):
        self.assertNotIn("Globex", statements.page("Acme"))
