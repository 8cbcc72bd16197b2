"""A game of two levels: walk right, to the yellow square."""

from arcengine import ARCBaseGame, Camera, GameAction, Level, Sprite


def level(distance):
    sprites = [Sprite([[9]], name="player", x=1, y=1), Sprite([[11]], name="goal", x=1 + distance, y=1)]
    return Level(sprites=sprites, grid_size=(8, 8))


class Walk(ARCBaseGame):
    def __init__(self):
        super().__init__("walk", [level(2), level(4)], Camera(0, 0, 8, 8), win_score=2, available_actions=[3, 4])

    def step(self):
        player, goal = (self.current_level.get_sprites_by_name(name)[0] for name in ("player", "goal"))
        player.move({GameAction.ACTION3: -1, GameAction.ACTION4: 1}.get(self.action.id, 0), 0)
        if player.x == goal.x:
            self.next_level()
        elif player.x < 0:
            self.lose()
        self.complete_action()
