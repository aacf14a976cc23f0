"""How data depend on θ."""
