package dev.slotrun;

import dev.slotrun.RunnerException.Reason;
import dev.slotrun.base.IoErrors;
import dev.slotrun.internal.Facades;
import dev.slotrun.internal.command.CommandChecks;
import dev.slotrun.internal.command.CommandSpec;
import dev.slotrun.internal.packages.Requirements;
import dev.slotrun.internal.plan.PackageNeeds;
import dev.slotrun.internal.plan.Plan;
import dev.slotrun.internal.plan.Planner;
import dev.slotrun.internal.run.Engines;
import dev.slotrun.internal.run.Execution;
import dev.slotrun.internal.run.LogCapture;
import dev.slotrun.internal.run.PackageSupply;
import dev.slotrun.spi.Admission;
import java.io.IOException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/**
 * Resolves what commands ask for, in their requirements files and their scripts' headers, to locks for {@link
 * Command.Builder#lock}. Commands that ask for the same get the same lock from one locker. Not thread-safe.
 */
public final class PackageLocker {
    private final Engines engines;
    private final Admission admission;
    private final Cancellation closing;
    private final Cancellation cancellation;
    private final Map<List<Object>, String> made = new HashMap<>();

    PackageLocker(Engines engines, Admission admission, Cancellation closing, Cancellation cancellation) {
        this.engines = engines;
        this.admission = admission;
        this.closing = closing;
        this.cancellation = cancellation;
    }

    /**
     * Resolves afresh and installs, confined and in a turn of the command's user. The command itself does not run.
     *
     * @return versions and hashes in pip's format, or nothing if the command asks for no package
     * @throws RunnerException with {@link Reason#PACKAGES} if they cannot be met, {@link Reason#OUTAGE} if an index is
     *     away, or {@link Reason#CLOSED} if this was cancelled
     */
    public Optional<String> lock(Command command) {
        return lock(Facades.inner(command), false);
    }

    /**
     * As {@link #lock}, but keeps the versions that Slotrun installed for the command's user before it had locks. If
     * no index has those any longer, or none answers, the lock has no hashes.
     */
    public Optional<String> lockAsInstalled(Command command) {
        return lock(Facades.inner(command), true);
    }

    private Optional<String> lock(CommandSpec command, boolean asInstalled) {
        CommandChecks.require(command, Integer.MAX_VALUE);
        engines.requireAllowed(command.engine());
        Execution execution = engines.of(command.engine());
        Plan plan = Planner.plan(execution.site(), command);
        return Optional.ofNullable(PackageNeeds.of(execution.site(), plan).requirements())
                .map(wanted -> made.computeIfAbsent(
                        List.of(wanted.key(), asInstalled), _ -> resolve(execution, plan, wanted, asInstalled)));
    }

    private String resolve(Execution execution, Plan plan, Requirements wanted, boolean asInstalled) {
        CommandSpec command = plan.command();
        Cancellation stop = new Cancellation();
        PackageSupply supply = new PackageSupply(execution, plan, new LogCapture(LogListener.NONE), stop);
        try (Cancellation.Registration _ = cancellation.onCancel(stop::cancel);
                Cancellation.Registration _ = closing.onCancel(stop::cancel)) {
            if (!admission.enter(command.user(), stop)) {
                throw cancelled();
            }
            try {
                return supply.lock(wanted, asInstalled);
            } finally {
                admission.leave(command.user());
            }
        } catch (IOException error) {
            throw supply.isCancelled()
                    ? cancelled()
                    : new RunnerException(
                            Reason.START_FAILED, "cannot lock the packages: " + IoErrors.describe(error), error);
        }
    }

    private static RunnerException cancelled() {
        return new RunnerException(Reason.CLOSED, "locking the packages was cancelled; try again");
    }
}
