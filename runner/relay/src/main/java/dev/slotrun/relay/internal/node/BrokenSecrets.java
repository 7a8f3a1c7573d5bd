package dev.slotrun.relay.internal.node;

import java.util.LinkedHashSet;
import java.util.List;
import java.util.SequencedSet;

/**
 * The rests of secrets that have broken off in a stream, as when a line of stderr lands between two buffers of stdout.
 * A start alone is never hidden, nor an end: a caller whose input is logged could then find a secret letter by letter.
 */
final class BrokenSecrets {
    /** A start and a rest can be guessed apart, which halves a secret's strength against such a caller. */
    static final int SHORTEST_SECRET = 16;

    private static final int SHORTEST_START = 4;
    private static final int SHORTEST_REST = 4;

    /** Each costs a search of all later output. */
    private static final int MOST_RESTS = 64;

    private final List<String> secrets;
    private final SequencedSet<Break> breaks = new LinkedHashSet<>();

    private record Break(String secret, int at) {}

    BrokenSecrets(List<String> secrets) {
        this.secrets = secrets.stream()
                .filter(secret -> secret.length() >= SHORTEST_SECRET)
                .toList();
    }

    /** Notes each secret that breaks off in {@code text}, and returns the rests that are awaited. */
    List<String> restsAfter(String text) {
        for (String secret : secrets) {
            String start = secret.substring(0, SHORTEST_START);
            for (int at = text.indexOf(start), same = 0; at >= 0; at = text.indexOf(start, at + same)) {
                same = SHORTEST_START;
                while (same < secret.length()
                        && at + same < text.length()
                        && text.charAt(at + same) == secret.charAt(same)) {
                    same++;
                }
                if (at + same < text.length() && secret.length() - same >= SHORTEST_REST) {
                    breaks.addLast(new Break(secret, same));
                    if (breaks.size() > MOST_RESTS) {
                        breaks.removeFirst();
                    }
                }
            }
        }
        return breaks.stream().map(each -> each.secret().substring(each.at())).toList();
    }
}
