"""Plans and reports name the user's columns, and none of the planner's own."""

import pytest

import mrfast
from mrfast import col
from tests.support import stage_names

SALES = {"shop": ["a", "#1"], "user": [1, 2], "price": [1.0, 2.0], "qty": [2, 1]}


def query(text):
    return lambda sales: mrfast.sql(text, t=sales)


PLANS = {
    "aggregate(sum(price * qty)) by (shop)": lambda t: t.group_by("shop").agg(
        revenue=(col("price") * col("qty"), "sum")
    ),
    "copy each row for (the totals; distinct user)": lambda t: t.group_by("shop").agg(
        users=("user", "count_distinct"), total=("price", "sum")
    ),
    "copy each row for (group by shop, user; group by shop)": lambda t: t.rollup(
        "shop", "user"
    ).agg(total=("price", "sum")),
    "window(rank()) by (shop) order (price * 2)": lambda t: t.with_columns(
        place=mrfast.rank().over(partition_by="shop", order_by=col("price") * 2)
    ),
    "rank values by (shop)": lambda t: t.group_by("shop").agg(middle=("price", "median")),
    "sort(sum(t.price) descending)": query(
        "select shop, sum(price) as `unit price` from t group by 1 order by 2 desc"
    ),
    "group by utf8_upper(t.shop)": query("select sum(qty) from t group by cube(upper(shop))"),
    "sort(t.qty + 1)": query("select qty + 1 as `next one` from t order by 1"),
    "join(semi, t.user == qty)": query("select shop from t where user in (select qty from t)"),
    "unpivot(user, qty)": query("select * from t unpivot (n for what in (user, qty))"),
}


@pytest.mark.parametrize("step", PLANS)
def test_steps_are_in_the_users_terms(inline_engine, step):
    frame = PLANS[step](mrfast.from_arrow(SALES))
    frame.to_arrow()
    for text in (frame.explain(), " ".join(stage_names())):
        assert step in text
        assert "#" not in text


def test_a_string_that_looks_like_an_internal_name_stays():
    totals = mrfast.from_arrow(SALES).group_by("shop").agg(last=("shop", "max"))
    assert "(max(shop) == '#1')" in totals.filter(col("last") == "#1").explain()
