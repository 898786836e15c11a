"""Jobs in mrjob's style. The variable JOB names one. mrjob runs them with its own imports."""

import os
import re

from mrfast.mrjob.job import MRJob
from mrfast.mrjob.step import MRStep

WORD = re.compile(r"[\w']+")


class WordCount(MRJob):
    def mapper(self, _, line):
        for word in WORD.findall(line):
            yield word.lower(), 1

    def combiner(self, word, counts):
        yield word, sum(counts)

    def reducer(self, word, counts):
        yield word, sum(counts)


class NextWords(MRJob):
    """The three words that most often follow each word."""

    def steps(self):
        return [MRStep(mapper=self.pairs, reducer=self.count), MRStep(reducer=self.commonest)]

    def pairs(self, _, line):
        words = line.lower().split()
        for at in range(1, len(words)):
            yield (words[at - 1], words[at]), 1

    def count(self, pair, ones):
        yield pair[0], (sum(ones), pair[1])

    def commonest(self, word, followers):
        yield word, sorted(followers, reverse=True)[:3]


if __name__ == "__main__":
    globals()[os.environ["JOB"]].run()
