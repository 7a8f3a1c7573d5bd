package dev.slotrun.internal.site;

import static dev.slotrun.base.TrustedPaths.Reason.CALLERS;

import dev.slotrun.Json;
import dev.slotrun.RunnerException;
import dev.slotrun.RunnerException.Reason;
import dev.slotrun.Slots;
import dev.slotrun.base.IoErrors;
import dev.slotrun.base.JsonText;
import dev.slotrun.base.Posix;
import dev.slotrun.base.TrustedPaths;
import dev.slotrun.internal.Facades;
import dev.slotrun.spi.LauncherInfo;
import java.io.Closeable;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalInt;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Supplier;
import java.util.regex.Pattern;

/** Finds the identity that a user's command runs as. */
public final class SlotDirectory {
    private static final Pattern SLOT_NAME = Pattern.compile("[a-zA-Z_][a-zA-Z0-9_-]{0,31}");

    /** A Unix identity. */
    public record Slot(String name, int uid) {}

    private final SlotMode mode;
    private final LauncherInfo launcher;
    private final SlotNumbers numbers;
    private final Slot shared;
    private final Set<Integer> hostAccounts = ConcurrentHashMap.newKeySet();

    /** {@code own} is this process's identity, which commands get where there are no slots. */
    public SlotDirectory(Slots slots, LauncherInfo launcher, Path stateDir, Supplier<Slot> own) {
        mode = Facades.inner(slots);
        if (mode.enabled() && !launcher.slots()) {
            throw new RunnerException(
                    Reason.UNAVAILABLE, "slots need root; start as root, pass --launcher, or use --slots off");
        }
        this.launcher = launcher;
        this.numbers = new SlotNumbers(stateDir);
        this.shared = launcher.slots() ? new Slot("slot00", launcher.firstUid()) : own.get();
    }

    public Slot slotOf(String user) {
        if (!mode.enabled()) {
            return shared;
        }
        // The runner's own commands, such as the installer of shared packages, have uids that no user has.
        if (user.startsWith("(")) {
            return new Slot("slotrun", launcher.firstUid() + numberOf("own:" + user));
        }
        if (mode.table() == null) {
            int number = numberOf(SlotNumbers.nameOf(user));
            return new Slot((number < 10 ? "slot0" : "slot") + number, launcher.firstUid() + number);
        }
        return requireListed(user).map(this::named).orElse(shared);
    }

    /** Until it is closed, the user's slot goes to nobody else. Take it before asking for the slot. */
    public Closeable hold(String user) {
        try {
            return mode.enabled() && mode.table() == null && !user.startsWith("(") ? numbers.hold(user) : () -> {};
        } catch (IOException error) {
            throw unrecorded(error);
        }
    }

    /** The user's slot in the table, if there is a table. Refuses a user who has to be in it and is not. */
    public Optional<String> requireListed(String user) {
        Optional<String> listed = mode.table() == null ? Optional.empty() : nameInTable(mode.table(), user);
        if (mode.table() != null && listed.isEmpty() && !mode.optIn()) {
            throw new RunnerException(
                    Reason.NO_SLOT, "user '%s' has no slot; add one to %s".formatted(user, mode.table()));
        }
        return listed;
    }

    /** Whether a file of this owner may have been made by a command. */
    public boolean isSlot(int uid) {
        return launcher.slots()
                && ((uid >= launcher.firstUid() && uid <= launcher.lastUid()) || hostAccounts.contains(uid));
    }

    private Slot named(String name) {
        OptionalInt account = Posix.uidOf(name);
        account.ifPresent(hostAccounts::add);
        return new Slot(name, account.orElseGet(() -> launcher.firstUid() + numberOf("slot:" + name)));
    }

    private int numberOf(String name) {
        try {
            return numbers.numberOf(
                            name,
                            launcher.lastUid() - launcher.firstUid(),
                            number -> Posix.nameOf(launcher.firstUid() + number, "")
                                    .isEmpty())
                    .orElseThrow(() -> new RunnerException(
                            Reason.NO_SLOT,
                            "every uid is taken; widen --uid-range, or free some with `slotrun user delete`"));
        } catch (IOException error) {
            throw unrecorded(error);
        }
    }

    private static RunnerException unrecorded(IOException error) {
        return new RunnerException(
                Reason.START_FAILED,
                "cannot record the slot (%s); pass a --state-dir that can be written"
                        .formatted(IoErrors.describe(error)),
                error);
    }

    /** Read each time: the file is small, and no timestamp has to be trusted. */
    @TrustedPaths(CALLERS)
    private static Optional<String> nameInTable(Path table, String user) {
        try {
            byte[] json = Json.parse(Files.readAllBytes(table)).toBytes();
            if (!(JsonText.readObject(json).get("slots") instanceof Map<?, ?> slots)) {
                throw new IOException("it needs the form {\"slots\":{\"slot01\":\"user-a\"}}");
            }
            List<String> names = slots.entrySet().stream()
                    .filter(slot -> user.equals(slot.getValue()))
                    .map(slot -> (String) slot.getKey())
                    .toList();
            if (!names.stream().allMatch(SLOT_NAME.asMatchPredicate())) {
                throw new IOException(names + " cannot name a Unix account");
            }
            if (names.size() > 1) {
                throw new IOException("user '%s' is named twice, in %s".formatted(user, String.join(" and ", names)));
            }
            return names.stream().findFirst();
        } catch (IOException | IllegalArgumentException error) {
            String cause = error instanceof IOException io ? IoErrors.describe(io) : error.getMessage();
            throw new RunnerException(
                    Reason.NO_SLOT, "cannot read the slot table %s (%s); mend it".formatted(table, cause), error);
        }
    }
}
