import pytest

from foresail.data.holidays import public_holidays
from foresail.errors import ForesailError


@pytest.mark.parametrize(("name", "code"), [("Korea", "KR"), ("south korea", "KR"), ("Germany", "DE")])
def test_a_country_s_name_is_answered_with_its_code(name, code):
    with pytest.raises(ForesailError, match=f"Did you mean '{code}'"):
        public_holidays(name, range(2024, 2025))
