"""English nouns for how people are related to someone."""

# The first word of each entry stands for the others.
_KIN = """
    mother,mom,mum,mommy,mummy,mama,mam father,dad,daddy,papa parent,folks sister,sis brother,bro sibling twin
    wife husband,hubby spouse partner girlfriend,gf boyfriend,bf fiance,fiancee,fiancé,fiancée ex son daughter
    child,children,kid baby,babies toddler aunt,auntie uncle cousin niece nephew
    grandmother,grandma,granny,gran,nan,nana grandfather,grandpa,granddad,grandad grandparent grandson
    granddaughter grandchild,grandchildren,grandkid stepmother,stepmom,stepmum stepfather,stepdad stepson
    stepdaughter stepsister stepbrother godmother godfather godson goddaughter mother-in-law father-in-law
    sister-in-law brother-in-law son-in-law daughter-in-law in-law
"""
_ACQUAINTANCES = """
    friend,buddy,pal,mate,bestie neighbour,neighbor colleague,coworker,co-worker,workmate teammate classmate
    roommate,flatmate,housemate,roomie client customer student tenant guest employee intern
"""
_ONE_AT_A_TIME = """
    boss,manager,supervisor landlord,landlady doctor,gp,physician dentist therapist,counsellor,counselor
    physio,physiotherapist vet coach,trainer teacher,tutor,instructor professor advisor,adviser mentor lawyer
    accountant hairdresser,barber mechanic plumber nanny,babysitter cleaner assistant
"""
_PETS = """
    pet dog,puppy,puppies,pup,doggy cat,kitten,kitty rabbit,bunny hamster ferret parrot horse tortoise
"""


def _by_spelling(entries: str) -> dict[str, str]:
    return {word: entry.split(",")[0] for entry in entries.split() for word in entry.split(",")}


_RELATIONS = _by_spelling(_KIN + _ACQUAINTANCES + _ONE_AT_A_TIME + _PETS)


def relation_of(word: str) -> str | None:
    """One spelling for each relation: "mum", "Moms" and "mother" all give "mother"."""
    word = word.lower()
    return _RELATIONS.get(word) or _RELATIONS.get(word.removesuffix("s"))
