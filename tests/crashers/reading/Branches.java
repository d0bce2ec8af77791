/** Has a method that takes C2 many nodes to compile. */
public final class Branches {
  static long sum(long[][] rows, String[] names) {
    long total = 0;
    for (long[] row : rows) {
      for (long value : row) total += value % 3 == 0 ? value : names[(int) value].hashCode();
      for (String name : names) total += (name + total).length() / row[0];
      for (String name : names) total += name.indexOf(names[0]) * row[1];
    }
    return total;
  }

  public static void main(String[] arguments) {
    System.out.println(sum(new long[][] {{1, 0}}, new String[] {"a", "b"}));
  }
}
