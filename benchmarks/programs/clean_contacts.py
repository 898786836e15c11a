"""Clean the names, email addresses and phone numbers in TSV, with no shuffle."""

import mrfast
from benchmarks.idioms import spark_lines_by_core
from benchmarks.program_inputs import ORDERS

INPUTS = [ORDERS]
IN_TUPLEX = True


def clean_phone(phone):
    for character in "()-. ":
        phone = phone.replace(character, "")
    if phone.startswith("+1"):
        phone = phone[2:]
    if len(phone) != 10:
        return "unknown"
    return f"{phone[:3]}-{phone[3:6]}-{phone[6:]}"


def has_email(fields):
    return len(fields) == 10 and "@" in fields[4]


def clean_contact(fields):
    name = fields[3].strip()
    if "," in name:
        last, first = name.split(",")
        name = first.strip() + " " + last.strip()
    email = fields[4].strip().lower()
    domain = email[email.find("@") + 1 :]
    return "\t".join([fields[0], name, email, domain, clean_phone(fields[5])])


def with_mrfast(run):
    rows = mrfast.read_text(run.input).map(lambda line: line.split("\t"))
    rows.filter(has_email).map(clean_contact).write_text(run.output)


def with_pyspark(run):
    rows = spark_lines_by_core(run).map(lambda line: line.split("\t"))
    rows.filter(has_email).map(clean_contact).saveAsTextFile(run.output)


SQL = """
SELECT order_id,
       CASE WHEN contains(name, ',')
            THEN trim(split_part(name, ',', 2)) || ' ' || trim(split_part(name, ',', 1))
            ELSE trim(name) END,
       address, split_part(address, '@', 2),
       CASE WHEN strlen(digits) = 10
            THEN digits[:3] || '-' || digits[4:6] || '-' || digits[7:] ELSE 'unknown' END
FROM (SELECT order_id, name, lower(trim(email)) AS address,
             replace(replace(replace(replace(replace(replace(
                 phone, '(', ''), ')', ''), '-', ''), '.', ''), ' ', ''), '+1', '') AS digits
      FROM orders WHERE contains(email, '@'))
"""
