package dev.slotrun.egress;

import java.math.BigInteger;
import java.net.InetAddress;
import java.util.regex.Pattern;

/** The addresses that share their first {@code bits} with {@code first}. */
public record AddressBlock(InetAddress first, int bits) {
    /** Programs disagree on short forms and on leading zeros. */
    private static final Pattern PLAIN = Pattern.compile(
            "(?:(?:0|[1-9]\\d{0,2})(?:\\.(?:0|[1-9]\\d{0,2})){3}|[\\p{XDigit}.]*:[\\p{XDigit}:.]*)(?:/\\d{1,3})?");

    /** An address, or one with a prefix length. Throws {@link IllegalArgumentException} for anything else. */
    public static AddressBlock parse(String text) {
        if (!PLAIN.matcher(text).matches()) {
            throw new IllegalArgumentException("it is no IP address");
        }
        String[] parts = text.split("/", 2);
        InetAddress address = InetAddress.ofLiteral(parts[0]);
        int width = 8 * address.getAddress().length;
        int bits = parts.length > 1 ? Integer.parseInt(parts[1]) : width;
        if (bits > width) {
            throw new IllegalArgumentException("its prefix is longer than its address");
        }
        if (number(address).signum() != 0 && number(address).getLowestSetBit() < width - bits) {
            throw new IllegalArgumentException("its address is not the first of its block");
        }
        return new AddressBlock(address, bits);
    }

    public static AddressBlock of(InetAddress address) {
        return new AddressBlock(address, 8 * address.getAddress().length);
    }

    public boolean isIpv4() {
        return width() == 32;
    }

    public boolean isOneAddress() {
        return bits == width();
    }

    public boolean contains(AddressBlock other) {
        int rest = width() - bits;
        return width() == other.width()
                && bits <= other.bits
                && number(first).shiftRight(rest).equals(number(other.first).shiftRight(rest));
    }

    @Override
    public String toString() {
        return first.getHostAddress() + "/" + bits;
    }

    private int width() {
        return 8 * first.getAddress().length;
    }

    private static BigInteger number(InetAddress address) {
        return new BigInteger(1, address.getAddress());
    }
}
