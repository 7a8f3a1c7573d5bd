package dev.slotrun.artifacts.internal.live;

import dev.slotrun.artifacts.LoadReport;
import dev.slotrun.artifacts.Servers;
import java.util.regex.Pattern;

/** A server did not answer, or refused. */
public final class CallFailed extends Exception {
    private static final long serialVersionUID = 1L;
    private static final int LONGEST_TEXT = 2000;

    /** A server that cannot fetch a file tends to quote its URL. */
    private static final Pattern SECRET =
            Pattern.compile("((?:signature|X-Amz-Security-Token)(?:=|%3D))[\\w%+/=-]+", Pattern.CASE_INSENSITIVE);

    private final String method;
    final String code;

    CallFailed(String method, String code, String message) {
        super(fit(message), null, false, false);
        this.method = method;
        this.code = fit(code);
    }

    public static CallFailed badReply(String method, String problem) {
        return new CallFailed(method, "bad_reply", problem);
    }

    LoadReport.Failure of(String environment, Servers.Url url, LoadReport.Reset reset) {
        return new LoadReport.Failure(environment, url.text(), method, code, String.valueOf(getMessage()), reset);
    }

    private static String fit(String text) {
        String hidden = SECRET.matcher(text).replaceAll("$1...");
        return hidden.codePointCount(0, hidden.length()) <= LONGEST_TEXT
                ? hidden
                : hidden.substring(0, hidden.offsetByCodePoints(0, LONGEST_TEXT)) + "...";
    }
}
