package dev.slotrun.app.tenants;

import dev.slotrun.app.cli.Terminal;
import dev.slotrun.upkeep.Site;
import java.io.IOException;
import java.util.concurrent.Callable;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

/** {@code slotrun usage}. */
@Command(
        description = "Prints what users hold, and what they used on each day in UTC.",
        sortOptions = false,
        usageHelpWidth = 100)
public final class UsageCommand implements Callable<Integer> {
    @Option(names = "--user", paramLabel = "ID", description = "Default: every user.")
    private @Nullable String user;

    @Option(names = "--from", paramLabel = "DAY", description = "Such as 2027-01-01. Default: 30 days before the last.")
    private @Nullable String from;

    @Option(names = "--to", paramLabel = "DAY", description = "The last day. Default: today.")
    private @Nullable String to;

    @Mixin
    private SiteOptions options;

    @Override
    public Integer call() throws IOException {
        Days days = Days.between(from, to);
        try (Site site = options.open(null)) {
            Terminal.printJson(
                    user == null
                            ? site.usageOfAll(days.from(), days.to())
                            : site.usageOf(user, days.from(), days.to()));
        }
        return 0;
    }
}
