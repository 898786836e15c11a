"""The programs that Tuplex can express, and a loop that runs them on request.

This is a script for Tuplex's own Python, and imports nothing from the project. Tuplex has no
flat_map, grouping, JSON or dates, which rules out the other programs. These are rewritten in the
style that it compiles: in place of `try`, it drops the rows that raise.
"""

import json
import logging
import os
import re
import sys

# Tuplex 0.3.6 misreads a tab in a function's own literals and as a CSV delimiter, but not here.
TAB = "\t"


def save_groups(output, groups, format_row):
    """Tuplex 0.3.6 loses the rows of aggregateByKey unless the next step is collect."""
    with open(output, "w", encoding="utf-8") as file:
        file.writelines(f"{format_row(*row)}\n" for row in groups.collect())


def client_traffic(context, output, log):
    def parse(line):
        fields = line.split(" ")
        size = 0 if fields[9] == "-" else int(fields[9])
        return {"client": fields[0], "errors": 1 if int(fields[8]) >= 400 else 0, "size": size}

    requests = context.text(log).map(parse)
    totals = requests.aggregateByKey(
        lambda a, b: (a[0] + b[0], a[1] + b[1], a[2] + b[2]),
        lambda a, row: (a[0] + 1, a[1] + row["errors"], a[2] + row["size"]),
        (0, 0, 0),
        ["client"],
    )
    save_groups(output, totals, lambda key, n, bad, size: f"{key}\t{n}\t{bad}\t{size // 1024}")


def page_hits(context, output, log):
    def parse(line):
        match = re.search(
            r'^(\S+) \S+ (\S+) \[([^\]]+)\] "(\w+) (\S+) [^"]*" (\d{3}) (\d+|-)', line
        )
        if match:
            return {"method": match[4], "url": match[5], "status": int(match[6])}
        return {"method": "", "url": "", "status": 0}

    def is_page_view(row):
        url = row["url"]
        is_asset = url.endswith(".css") or url.endswith(".js") or url.endswith(".png")  # noqa: PIE810
        return row["method"] == "GET" and row["status"] == 200 and not is_asset

    views = context.text(log).map(parse).filter(is_page_view)
    pages = views.mapColumn("url", lambda url: url.split("?")[0])
    hits = pages.aggregateByKey(lambda a, b: a + b, lambda a, row: a + 1, 0, ["url"])
    save_groups(output, hits, "{}\t{}".format)


def average_order(context, output, orders):
    def parse(line):
        fields = line.split(TAB)
        amount = int(fields[8]) * float(fields[9])
        return {"country": fields[6], "category": fields[7], "amount": amount}

    amounts = context.text(orders).map(parse)
    totals = amounts.aggregateByKey(
        lambda a, b: (a[0] + b[0], a[1] + b[1]),
        lambda a, row: (a[0] + row["amount"], a[1] + 1),
        (0.0, 0),
        ["country", "category"],
    )
    save_groups(output, totals, lambda a, b, total, n: f"{a}\t{b}\t{n}\t{total / n:.2f}")


def clean_contacts(context, output, orders):
    def clean(line):
        fields = line.split(TAB)
        name = fields[3].strip()
        comma = name.find(",")
        if comma >= 0:
            name = name[comma + 1 :].strip() + " " + name[:comma].strip()
        email = fields[4].strip().lower()
        domain = email[email.find("@") + 1 :]
        phone = fields[5].replace("(", "").replace(")", "").replace("-", "")
        phone = phone.replace(".", "").replace(" ", "")
        if phone.startswith("+1"):
            phone = phone[2:]
        phone = phone[:3] + "-" + phone[3:6] + "-" + phone[6:] if len(phone) == 10 else "unknown"
        return fields[0] + TAB + name + TAB + email + TAB + domain + TAB + phone

    context.text(orders).filter(lambda line: "@" in line).map(clean).tocsv(output, header=False)


def segment_revenue(context, output, orders, customers):
    def parse(line):
        fields = line.split(TAB)
        return {"customer_id": int(fields[2]), "amount": int(fields[8]) * float(fields[9])}

    def parse_customer(line):
        fields = line.split(TAB)
        return {"customer_id": int(fields[0]), "segment": fields[1], "year": fields[2][:4]}

    amounts = context.text(orders).map(parse)
    cohorts = context.text(customers).map(parse_customer)
    # Tuplex 0.3.6 crashes if aggregateByKey directly follows a join.
    joined = amounts.join(cohorts, "customer_id", "customer_id").cache()
    revenue = joined.aggregateByKey(
        lambda a, b: a + b, lambda a, row: a + row["amount"], 0.0, ["segment", "year"]
    )
    save_groups(output, revenue, "{}\t{}\t{:.2f}".format)


def orders_by_hour(context, output, orders):
    def parse(line):
        fields = line.split(TAB)
        country = fields[6]
        # The lookup table, spelt out in the forms that Tuplex compiles.
        region = "Other"
        offset = 0
        if country in "US CA BR":
            region = "Americas"
            offset = -3 if country == "BR" else -5
        elif country in "GB DE FR ES":
            region = "Europe"
            offset = 0 if country == "GB" else 1
        elif country in "JP AU":
            region = "Asia-Pacific"
            offset = 9 if country == "JP" else 10
        return {"region": region, "hour": (int(fields[1][11:13]) + offset) % 24}

    hours = context.text(orders).map(parse)
    counts = hours.aggregateByKey(lambda a, b: a + b, lambda a, row: a + 1, 0, ["region", "hour"])
    save_groups(output, counts, lambda key, h, n: f"{key}\t{h:02d}:00\t{n}\t{'#' * (n // 1000)}")


def serve(cores, temp):
    """Run a program for each line of standard input, and reply with a line when it is done."""
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # Tuplex prints to standard output.
    warnings = logging.StreamHandler()
    warnings.setLevel(logging.WARNING)
    logging.basicConfig(handlers=[warnings])
    import tuplex

    settings = {
        "webui.enable": False,
        "executorCount": int(cores) - 1,  # The driver's thread runs tasks too.
        "executorMemory": "2G",
        "driverMemory": "2G",
        "inputSplitSize": "16MB",
        "optimizer.mergeExceptionsInOrder": False,
        "redirectToPythonLogging": True,
        "scratchDir": temp,
        "logDir": temp,
    }
    context = tuplex.Context(settings)
    for request in sys.stdin:
        name, inputs, output = json.loads(request)
        os.mkdir(output)
        globals()[name](context, f"{output}/lines.csv", *inputs)
        print("done", file=replies)


if __name__ == "__main__":
    serve(*sys.argv[1:])
