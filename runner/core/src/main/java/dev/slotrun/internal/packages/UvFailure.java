package dev.slotrun.internal.packages;

import dev.slotrun.Exit;
import dev.slotrun.RunnerException;
import dev.slotrun.RunnerException.Reason;
import dev.slotrun.internal.command.Report;
import java.io.InterruptedIOException;
import java.util.Locale;
import java.util.regex.Pattern;

/** Tells an index's outage from a requirement that cannot be met. uv has no exit code for that, so its words decide. */
final class UvFailure {
    private static final int MAX_REASON = 4000;
    private static final Pattern OUTAGE = Pattern.compile("HTTP status (server error|client error \\((408|429))"
            + "|error sending request|error (decoding|reading) (response|a) body|network timeout|operation timed out"
            + "|Could not resolve host|Failed to connect to|returned error: (5\\d\\d|429)");
    private static final Pattern LASTING =
            Pattern.compile("No solution found|invalid peer certificate|\\[network] refused");
    private static final String WHEELS_ONLY = "only wheels are installed, because build code could read the index's "
            + "credentials; the operator can allow builds with SLOTRUN_TRUST_BUILDS=1";
    private static final String ALL_HASHES = "as in pip, one hash asks for == and a hash on every package, those that "
            + "others need included; write the file with `uv pip compile --generate-hashes`";

    private UvFailure() {}

    static void requireSuccess(Report report, IndexSettings index) throws InterruptedIOException {
        String log = IndexSettings.withoutLogins(report.stderr().text().strip());
        String reason = log.substring(Math.max(0, log.length() - MAX_REASON));
        switch (report.exit()) {
            case Exit.Code(int code) -> {
                if (code != 0 && isOutage(report)) {
                    throw new RunnerException(
                            Reason.OUTAGE, "a package index is not answering; try again later. uv says:\n" + reason);
                }
                if (code != 0) {
                    boolean forWantOfBuild = index.withholdsBuilds() && reason.contains("--no-build");
                    boolean forWantOfHash =
                            reason.contains("`--require-hashes` mode") || reason.contains("Hash-checking is required");
                    String remedy = forWantOfBuild ? "\n" + WHEELS_ONLY : forWantOfHash ? "\n" + ALL_HASHES : "";
                    throw unmet("uv says:\n" + reason + remedy);
                }
            }
            case Exit.TimedOut _ -> throw unmet("uv took over " + Job.TIMEOUT.toMinutes() + " minutes:\n" + reason);
            case Exit.LimitExceeded limit ->
                throw unmet("uv reached the runner's %s limit; raise it"
                        .formatted(limit.resource().name().toLowerCase(Locale.ROOT)));
            case Exit.Cancelled _ -> throw new InterruptedIOException("the installation was cancelled");
        }
    }

    /** What build code printed, which uv quotes last, has no say. */
    static boolean isOutage(Report report) {
        String own = report.stderr().text().split("\\[std(out|err)]", 2)[0].replaceAll("\\s+", " ");
        return OUTAGE.matcher(own).find() && !LASTING.matcher(own).find();
    }

    static RunnerException unmet(String why) {
        return new RunnerException(Reason.PACKAGES, "cannot install the packages; " + why);
    }
}
