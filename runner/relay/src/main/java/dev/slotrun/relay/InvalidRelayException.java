package dev.slotrun.relay;

import static java.util.stream.Collectors.joining;

import java.nio.file.Path;
import java.util.List;

/** Everything that is wrong with a Relay's files. The message lists one problem a line. */
public final class InvalidRelayException extends RelayException {
    private static final long serialVersionUID = 1L;

    private final transient List<Problem> problems;

    public InvalidRelayException(Path folder, List<Problem> problems) {
        super(
                Reason.INVALID,
                "%s has %d problem%s:\n".formatted(folder, problems.size(), problems.size() == 1 ? "" : "s")
                        + problems.stream().map(Problem::toString).collect(joining("\n")));
        this.problems = List.copyOf(problems);
    }

    public List<Problem> problems() {
        return problems;
    }
}
