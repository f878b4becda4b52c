"""Refuse an experiment that would run for days, before any of it is played or trained for."""

MAX_SECONDS = 3600  # of one stimulus
# The paper's protocols play 33,000 s of modulated noise, and 65,537 tones.
MAX_TOTAL_SECONDS = 500_000
MAX_STIMULI = 1_000_000


def check_experiment(n_stimuli: int, longest: float, parameters: str) -> None:
    """Check an experiment's size against the limits.

    Parameters
    ----------
    n_stimuli : int
    longest : float
        The longest stimulus, in seconds.
    parameters : str
        The settings that make up the size, for the error.
    """
    if longest > MAX_SECONDS:
        problem = f"A stimulus would last {longest:,.0f} s, but the limit is {MAX_SECONDS:,} s"
    elif n_stimuli > MAX_STIMULI:
        problem = f"The probe would play {n_stimuli:,} stimuli, but the limit is {MAX_STIMULI:,}"
    elif n_stimuli * longest > MAX_TOTAL_SECONDS:
        problem = (
            f"The probe would play {n_stimuli:,} stimuli of up to {longest:g} s, but the limit is "
            f"{MAX_TOTAL_SECONDS:,} s in all"
        )
    else:
        return
    raise ValueError(f"{problem}. Check {parameters}; times are in seconds, and rates in Hz.")
