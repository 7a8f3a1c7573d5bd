package dev.slotrun.relay;

/**
 * One thing wrong with a Relay's files.
 *
 * @param file the path within the Relay's folder
 * @param line from 1, or 0 if the problem concerns the whole file
 * @param jsonPath such as {@code $.steps[2].id}, or empty
 */
public record Problem(String file, int line, int column, String jsonPath, String message, String fix) {

    /** One line, in the form that editors turn into a link. */
    @Override
    public String toString() {
        String place = line == 0 ? file : file + ":" + line + ":" + column;
        return place + ": " + (jsonPath.isEmpty() ? "" : jsonPath + ": ") + message + "; " + fix;
    }
}
