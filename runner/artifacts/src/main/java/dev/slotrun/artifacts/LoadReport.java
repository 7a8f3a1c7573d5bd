package dev.slotrun.artifacts;

import java.util.List;

/** What came of a load, by environment. One that is in neither list was not touched, because a card could not be read. */
public record LoadReport(ArtifactRef ref, List<Loaded> loaded, List<Failure> failed) {

    /** The size is in bytes. */
    public record Loaded(String environment, String url, int files, long size) {}

    /**
     * A call that failed.
     *
     * @param method such as {@code card}, {@code data/add} or {@code /api/reset}
     * @param code the server's {@code data.code} or else its number, {@code http_<status>}, {@code unreachable},
     *     {@code timeout} or {@code bad_reply}
     * @param message the server's own where it gave one, shortened and without signatures
     */
    public record Failure(String environment, String url, String method, String code, String message, Reset reset) {
        /** One line, safe to print on a terminal. */
        public String describe() {
            String state = switch (reset) {
                case NO -> "it was not reset";
                case YES -> "it had been reset";
                case UNKNOWN -> "it may have been reset";
            };
            return "%s at %s: %s failed (%s): %s; %s"
                    .formatted(environment, url, method, code, message, state)
                    .replaceAll("\\p{Cc}+", " ");
        }
    }

    /** Whether the server's earlier data is gone. */
    public enum Reset {
        NO,
        YES,
        UNKNOWN
    }
}
