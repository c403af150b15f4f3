"""Every runnable form of a program that `explain` shows."""

from unrecurse.views.explain.derivation import Subject
from unrecurse.views.explain.stages import show_stage
from unrecurse.views.explain.story import story_of
from unrecurse.views.explain.summary import summarise


def chapters_in_place(source):
    """The title of each chapter, and the program with that chapter's code for its functions."""
    subject = Subject(source)
    for summary in summarise(subject):
        chapters = story_of(subject.document, summary)
        plain = chapters and summary.derivation.plain
        if plain and not plain.assumed and plain.plan.home.kind == "module":
            for chapter in chapters:
                yield chapter.title, f"{source}\nimport sys\n{chapter.code}\n"


def stages_of(source):
    for stage in ("cps", "defun"):
        yield stage, show_stage(Subject(source), stage).text


def results(source):
    """What the program's `main` gives or raises, for a few small numbers."""
    namespace, found = {"__name__": __name__}, []
    exec(source, namespace)
    for n in range(5):
        try:
            found.append(namespace["main"](n))
        except ValueError as error:
            found.append(str(error))
    return found
