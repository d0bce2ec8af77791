/** Loads an agent into a running JVM: Attach PID LIBRARY. JDK 8's jcmd cannot. */
public final class Attach {
  public static void main(String[] words) throws Exception {
    Class<?> machine = Class.forName("com.sun.tools.attach.VirtualMachine");
    Object target = machine.getMethod("attach", String.class).invoke(null, words[0]);
    machine.getMethod("loadAgentPath", String.class).invoke(target, words[1]);
  }
}
